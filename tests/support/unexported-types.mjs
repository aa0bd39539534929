// Prints the package's own types that a public signature names and `task-agent` does not export.
import { relative, resolve } from 'node:path';
import ts from 'typescript';

const dist = resolve('dist');
const program = ts.createProgram([`${dist}/index.d.ts`], {
  module: ts.ModuleKind.Node20,
  types: [],
  skipLibCheck: true,
});
const checker = program.getTypeChecker();
const resolved = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
const exported = new Set(
  checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(`${dist}/index.d.ts`))).map(resolved),
);
if (exported.size < 100) throw new Error('The exports were not found.');

const reached = new Set(exported);
function visit(node) {
  const name = ts.isTypeReferenceNode(node)
    ? node.typeName
    : ts.isExpressionWithTypeArguments(node)
      ? node.expression
      : undefined;
  const found = name && checker.getSymbolAtLocation(name);
  const symbol = found && resolved(found);
  const isOwn = symbol?.declarations?.[0].getSourceFile().fileName.startsWith(dist);
  if (isOwn && !(symbol.flags & ts.SymbolFlags.TypeParameter)) reached.add(symbol);
  ts.forEachChild(node, visit);
}
for (const symbol of reached) {
  symbol.declarations.forEach(visit);
  if (!exported.has(symbol)) console.log(symbol.name, relative(dist, symbol.declarations[0].getSourceFile().fileName));
}
