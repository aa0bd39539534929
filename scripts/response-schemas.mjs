// Derives a JSON Schema for each member of `Responses`, so that the OpenAPI document cannot drift from the types.
// It asks the type checker, since generators that read the syntax cannot follow the types that zod infers.
import ts from 'typescript';

const { TypeFlags, SymbolFlags } = ts;

/** @type {(file: string) => Record<string, object>} */
export function responseSchemas(file) {
  const program = ts.createProgram([file], {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.Node20,
    types: [],
  });
  const checker = program.getTypeChecker();
  const [root] = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const members = checker.getDeclaredTypeOfSymbol(root).getProperties();
  /** @type {Map<ts.Type, string>} */
  const names = new Map();
  /** @type {Record<string, object>} */
  const schemas = {};

  /** @type {(symbol: ts.Symbol, schema: object) => object} */
  function described(symbol, schema) {
    const description = ts.displayPartsToString(symbol.getDocumentationComment(checker)).replace(/\s+/g, ' ');
    return description ? { ...schema, description } : schema;
  }

  /** An interface, or a type that `Responses` names, is a schema of its own. @type {(type: ts.Type) => object} */
  function refer(type) {
    const isInterface = type.isClassOrInterface() && !type.typeParameters;
    if (isInterface && !names.has(type)) {
      const { name } = type.symbol;
      if ([...names.values()].includes(name)) throw new Error(`Two types in the API's responses are named ${name}.`);
      names.set(type, name);
      schemas[name] = described(type.symbol, spell(type));
    }
    return names.has(type) ? { $ref: `#/components/schemas/${names.get(type)}` } : spell(type);
  }

  /** @type {(types: readonly ts.Type[]) => object} */
  function either(types) {
    const options = types.filter(({ flags }) => !(flags & TypeFlags.Undefined)).map(refer);
    const values = options.flatMap((option) => option.enum ?? []);
    const isBoolean = values.includes(true) && values.includes(false);
    const listed = values.filter((value) => !isBoolean || typeof value !== 'boolean');
    const anyOf = [
      ...(isBoolean ? [{ type: 'boolean' }] : []),
      ...(listed.length > 0 ? [{ enum: listed }] : []),
      ...options.filter((option) => !option.enum),
    ];
    return anyOf.length === 1 ? anyOf[0] : { anyOf };
  }

  /** @type {(type: ts.Type) => object} */
  function spell(type) {
    if (type.flags & TypeFlags.Unknown) return {};
    if (type.flags & TypeFlags.String) return { type: 'string' };
    if (type.flags & TypeFlags.Number) return { type: 'number' };
    if (type.flags & TypeFlags.BooleanLiteral) return { enum: [checker.typeToString(type) === 'true'] };
    if (type.isLiteral()) return { enum: [type.value] };
    if (type.isUnion()) return either(type.types);
    if (checker.isArrayType(type) || checker.isTupleType(type))
      return { type: 'array', items: either([...new Set(checker.getTypeArguments(type))]) };
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection)) || type.getCallSignatures().length > 0)
      throw new Error(`The type ${checker.typeToString(type)} in the API's responses is not JSON.`);
    const values = type.getStringIndexType();
    if (values) return { type: 'object', additionalProperties: refer(values) };
    const fields = type.getProperties();
    const schemaOf = (field) => described(field, refer(checker.getNonNullableType(checker.getTypeOfSymbol(field))));
    const anything = (field) => checker.getTypeOfSymbol(field).flags & TypeFlags.Unknown;
    return {
      type: 'object',
      properties: Object.fromEntries(
        fields.map((field) => [field.name, anything(field) ? described(field, {}) : schemaOf(field)]),
      ),
      required: fields.filter(({ flags }) => !(flags & SymbolFlags.Optional)).map(({ name }) => name),
    };
  }

  for (const member of members) {
    const type = checker.getTypeOfSymbol(member);
    if (!(type.flags & TypeFlags.String)) names.set(type, member.name);
  }
  for (const member of members) schemas[member.name] = described(member, spell(checker.getTypeOfSymbol(member)));
  return schemas;
}
