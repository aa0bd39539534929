import ts from 'typescript';

const { TypeFlags, ObjectFlags, SymbolFlags, SignatureKind } = ts;

/**
 * What a program written against one declaration file would miss in another. A type that users give (`in`) may take more
 * and require nothing new. One that they get (`out`) may have more fields and more kinds, and must have all that it had.
 */
export function lostTypes(oldEntry, newEntry, { writtenByUsers, typeRoots }) {
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Node20, target: ts.ScriptTarget.ESNext };
  const program = ts.createProgram([oldEntry, newEntry], { ...options, types: ['node'], typeRoots });
  const checker = program.getTypeChecker();
  const known = new Map();
  const membersOf = (type) => (type.isUnion() ? type.types : [type]);
  const isObject = (type) => type.flags & (TypeFlags.Object | TypeFlags.Intersection);
  const isOptional = ({ flags }) => flags & SymbolFlags.Optional;
  const isInLibrary = ({ symbol }) => symbol?.declarations?.[0]?.getSourceFile().fileName.includes('/node_modules/');
  // An `Omit` is declared in a library, but its fields are ours.
  const isForeign = (type) => isInLibrary(type) && !(type.objectFlags & ObjectFlags.Mapped);
  /** A library's type has all that one of ours asks for, as a zod schema is a Standard Schema. */
  const fits = (foreign, own) =>
    own.getProperties().length > 0 && own.getProperties().every(({ name }) => foreign.getProperty(name));
  // An old program gives no argument for a new type parameter, and so gets its default.
  const takesAll = (type) =>
    type.isTypeParameter() && type.getDefault()
      ? takesAll(type.getDefault())
      : type.flags & (TypeFlags.Any | TypeFlags.Unknown);
  const publicOf = (type) =>
    type
      .getProperties()
      .filter(({ valueDeclaration: at }) => !at || !(ts.getCombinedModifierFlags(at) & ts.ModifierFlags.Private));
  const within = (place, problems) => problems.map((problem) => `${place}${problem}`);
  const fewest = (candidates, orElse) => candidates.sort((a, b) => a.length - b.length)[0] ?? [orElse];

  function lostInCall(before, after, way) {
    const given = before.parameters.flatMap((parameter, index) => {
      const now = after.parameters[index];
      if (!now) return [`(${parameter.name}) is gone`];
      const types = [parameter, now].map(checker.getTypeOfSymbol);
      return within(`(${parameter.name})`, lost(...types, way === 'in' ? 'out' : 'in'));
    });
    const needsMore = way === 'out' && after.minArgumentCount > before.minArgumentCount;
    const returned = within('()', lost(before.getReturnType(), after.getReturnType(), way));
    return [...given, ...(needsMore ? ['() needs more arguments'] : []), ...returned];
  }

  function lostInObject(before, after, given) {
    // Users get a class's instances from us, so they have all that it gains.
    const way = after.isClass() ? 'out' : given;
    if (isForeign(before)) {
      if (before.symbol !== after.symbol) return [' is another type'];
      const [olds, news] = [before, after].map((type) => (type.target ? checker.getTypeArguments(type) : []));
      return olds.flatMap((type, index) => lost(type, news[index], way));
    }
    const now = new Map(publicOf(after).map((field) => [field.escapedName, field]));
    const fields = publicOf(before).flatMap((field) => {
      const same = now.get(field.escapedName);
      now.delete(field.escapedName);
      if (!same) return [`.${field.name} is gone`];
      return within(`.${field.name}`, lost(checker.getTypeOfSymbol(field), checker.getTypeOfSymbol(same), way));
    });
    const added = [...now.values()].filter((field) => way === 'in' && !isOptional(field));
    const calls = [SignatureKind.Call, SignatureKind.Construct].flatMap((kind) =>
      checker.getSignaturesOfType(before, kind).flatMap((call) => {
        const ways = checker.getSignaturesOfType(after, kind).map((other) => lostInCall(call, other, way));
        return fewest(ways, ' cannot be called');
      }),
    );
    return [...fields, ...added.map(({ name }) => `.${name} is newly required`), ...calls];
  }

  function lost(before, after, way) {
    const key = `${before.id} ${after.id} ${way}`;
    if (before === after || known.has(key)) return known.get(key) ?? [];
    known.set(key, []);
    const problems = membersOf(before).flatMap((member) => {
      if (member.flags & TypeFlags.TypeParameter || membersOf(after).some(takesAll)) return [];
      const gone = ` can no longer be ${checker.typeToString(member)}`;
      if (!isObject(member)) return checker.isTypeAssignableTo(member, after) ? [] : [gone];
      const mayWiden = isForeign(member) && (way === 'in' || membersOf(before).filter(isObject).length > 1);
      if (mayWiden && membersOf(after).some((other) => isObject(other) && !isForeign(other) && fits(member, other)))
        return [];
      return fewest(
        membersOf(after)
          .filter(isObject)
          .map((other) => lostInObject(member, other, way)),
        gone,
      );
    });
    const canLack = (type) =>
      membersOf(type).some(({ flags }) => flags & (TypeFlags.Undefined | TypeFlags.Unknown | TypeFlags.Void));
    if (way === 'out' && canLack(after) && !canLack(before)) problems.push(' can now be absent');
    known.set(key, problems);
    return problems;
  }

  const [olds, news] = [oldEntry, newEntry].map((entry) => {
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
    return new Map(
      exported.map((symbol) => [
        symbol.name,
        symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
      ]),
    );
  });
  return [...olds].flatMap(([name, before]) => {
    if (!news.has(name)) return [`${name} is gone`];
    const compare = (typeOf, way) => within(name, lost(typeOf(before), typeOf(news.get(name)), way));
    return [
      ...(before.flags & SymbolFlags.Value ? compare(checker.getTypeOfSymbol, 'out') : []),
      ...(before.flags & SymbolFlags.Type
        ? compare(checker.getDeclaredTypeOfSymbol, writtenByUsers.test(name) ? 'in' : 'out')
        : []),
    ];
  });
}
