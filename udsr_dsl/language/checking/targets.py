"""A spec with several targets, as the specs that can be fitted apart from each other.

Targets stay in one part if their models share a param or a hole, or if a line of `require` names both.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from udsr_dsl.errors import fault
from udsr_dsl.expression.tree import Apply, Definition, write_out
from udsr_dsl.language.checking import resolution
from udsr_dsl.language.checking.columns import check_columns
from udsr_dsl.language.checking.holes import check_hole_names
from udsr_dsl.language.checking.scope import declare
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.graphs import reachable
from udsr_dsl.language.limits import MAX_TARGETS
from udsr_dsl.language.syntax.mentions import names_within
from udsr_dsl.language.syntax.nodes import (
    STANDING_LINEAR,
    Block,
    ColumnLine,
    Declaration,
    EquationLine,
    FormulaLine,
    HoldoutLine,
    HoleBlock,
    ParamLine,
    Program,
    Statement,
    has_role,
    is_hole,
    is_standing_linear,
    items_of,
    named_nodes,
)

FAMILY = "targets"


def with_its_family(program: Program) -> Program:
    several = program.family == "formulas" and len(target_names(program)) > 1
    return replace(program, family=FAMILY) if several else program


def target_names(program: Program) -> list[str]:
    return list(dict.fromkeys(line.name.text for line in program.column_lines("target")))


def check(program: Program, faults: Faults) -> None:
    check_columns(program, faults)
    declare(program, (), faults)
    _check_lines(program, faults)
    faults.raise_any()
    for part in parts_of(program):
        with faults.gathering():
            resolution.check(part, Faults())


def _check_lines(program: Program, faults: Faults) -> None:
    """Each line must say which target it is about."""
    targets, lines = target_names(program), program.column_lines("target")
    if len(lines) > MAX_TARGETS:
        message, hint = f"a spec may have {MAX_TARGETS} targets", "for runs of one experiment, use a `group`"
        faults.add(fault("too-large", message, lines[MAX_TARGETS].span, hint))
        faults.raise_any()
    for sigma in (line for line in program.column_lines("sigma") if not line.of):
        hint = f"say whose errors it holds, as in `sigma {sigma.name.text} of {targets[0]}`"
        faults.add(fault("bad-noise", "there are several targets, so this is ambiguous", sigma.span, hint))
    for column in (line.column for line in program.each(HoldoutLine)[-1:]):
        if column and column.text in targets:
            message = "with several targets, rows cannot be held out by the value of one"
            faults.add(fault("bad-holdout", message, column.span, "name an input, or a share of the rows"))
    for line in program.each(EquationLine):
        with faults.gathering():
            _check_equation(line, targets)
    faults.raise_any()
    sharing = _Sharing(program)
    holes = [name for line in sharing.models.values() for name in _holes(line)]
    check_hole_names(program, [name for name in holes if not is_standing_linear(name)], faults)
    for item in sharing.required:
        free = [name for name in sharing.concerned(item) if name not in sharing.models]
        if free and len(sharing.concerned(item)) > 1:
            message = f"this ties `{free[0]}` to another target, and so it needs an equation"
            hint = f"add one; `model {free[0]} = ?g(x)` leaves it a free function of x"
            faults.add(fault("no-equation", message, item.span, hint))
    for line in program.equation_lines("guess"):
        (target,) = sharing.targets_of(line)
        together = next(group for group in sharing.groups() if target in group)
        if others := [name for name in together if name != target]:
            message = f"a guess is fitted to one target, and `{target}` is fitted together with `{others[0]}`"
            faults.add(fault("not-applicable", message, line.span, "try it as the `model` of another run"))


def _check_equation(line: EquationLine, targets: Sequence[str]) -> None:
    named = [name for name in targets if name in names_within(line.left)]
    if len(named) != 1:
        hint = suggest(line.left_span.text, targets, f"name one of the targets: {listing(targets)}")
        message = f"the left side holds {len(named) or 'no'} target{'s' * bool(named)}"
        raise fault("bad-model", message, line.left_span, hint)
    for node in (node for node in named_nodes(line.right) if node.name in targets):
        hint = "a formula holds no target: put what two models have in common in a `def` or a hole"
        raise fault("misused-name", f"`{node.name}` is a target, not a value", node.span, hint)


def _holes(line: EquationLine) -> list[str]:
    return [node.name for node in named_nodes(line.right) if is_hole(node.name)]


class _Sharing:
    """`claims` holds, for each target with a model, the params and named holes that the model can reach."""

    def __init__(self, program: Program) -> None:
        self._program, self._targets = program, target_names(program)
        self._declared = {line.name.text: line for line in program.declarations}
        self.params = {line.name.text: line for line in program.each(ParamLine)}
        self.models = {self.targets_of(line)[0]: line for line in program.equation_lines("model")}
        self.required = [item for _, item in items_of(program.blocks("require"))]
        self.claims = {target: self._claimed(line) for target, line in self.models.items()}

    def targets_of(self, node: object) -> list[str]:
        names = names_within(node.left if isinstance(node, EquationLine) else node)
        return [name for name in self._targets if name in names]

    def reached(self, *nodes: object) -> set[str]:
        """Names, and those in the declarations that they name."""
        return set(reachable(names_within(nodes), lambda name: names_within(self._declared.get(name, ()))))

    def _claimed(self, line: EquationLine) -> set[str]:
        holes, program = set(_holes(line)), self._program
        sources: list[object] = [line, *(one for one in program.each(HoleBlock) if one.name.text in holes)]
        if holes - line.linears.keys():
            sources += [*program.blocks("library"), *program.blocks("grammar")]
        if "inputs" in names_within(line):
            sources += [one for one in program.each(FormulaLine) if one.keyword == "feature"]
        return (self.reached(*sources) & self.params.keys()) | (holes - line.linears.keys())

    def concerned(self, item: object) -> list[str]:
        """The targets that a line of `require` names, and those whose models hold what else it names."""
        names = self.reached(item)
        named = self.targets_of(item)
        if named and self.models.keys().isdisjoint(named) and not any(map(is_hole, names)):
            return named
        return [one for one in self._targets if one in named or names & self.claims.get(one, set())]

    def groups(self) -> list[list[str]]:
        links = [[one for one in self.claims if self.claims[one] & claim] for claim in self.claims.values()]
        groups = [{target} for target in self._targets]
        for link in (*links, *map(self.concerned, self.required)):
            joined = [group for group in groups if group.intersection(link)]
            groups = [group for group in groups if group not in joined] + [set().union(*joined)]
        ordered = ([one for one in self._targets if one in group] for group in groups if group)
        return sorted(ordered, key=lambda group: self._targets.index(group[0]))


def parts_of(program: Program) -> list[Program]:
    """Programs for formulas, in the order of their first targets. Each ignores the others' columns."""
    sharing, program = _Sharing(program), with_distinct_linears(replace(program, family="formulas"))
    return [_part(program, targets, sharing) for targets in sharing.groups()]


def with_distinct_linears(program: Program) -> Program:
    """Each model has numbered its own from 1."""
    count, renamed = 0, {}
    for line in program.equation_lines("model"):
        names = {old: f"{STANDING_LINEAR}{count + i}" for i, old in enumerate(line.linears, 1)}
        calls = {old: Definition((), Apply(new, (), line.linears[old].span)) for old, new in names.items()}
        linears = {names[old]: linear for old, linear in line.linears.items()}
        renamed[id(line)] = line._replace(right=write_out(line.right, calls), linears=linears)
        count += len(names)
    return program.rewritten(lambda line: renamed.get(id(line), line))


def _part(program: Program, targets: Sequence[str], sharing: _Sharing) -> Program:
    program = program.rewritten(lambda line: _own(line, targets, sharing))
    foreign = set(map(id, _foreign(program, targets, sharing)))
    program = program.rewritten(lambda line: None if id(line) in foreign else line)
    by_group = any(line.per_group for line in program.each(ParamLine))
    was_needed = any(line.per_group for line in sharing.params.values())
    if was_needed and not (by_group or any(line.by_group for line in program.each(HoldoutLine))):
        return program.rewritten(lambda line: _ignored(line) if has_role(line, "group") else line)
    return program


def _ignored(line: ColumnLine) -> ColumnLine:
    return ColumnLine("ignore", line.name, line.header, line.span)


def _own(line: Statement, targets: Collection[str], sharing: _Sharing) -> Statement | None:
    """What is left of a statement in the part of these targets."""

    def applies(concerned: Sequence[str]) -> bool:
        return not concerned or concerned[0] in targets

    if has_role(line, "target", "sigma"):
        return line if applies(sharing.targets_of(line.of or line.name)) else _ignored(line)
    if isinstance(line, EquationLine):
        return line if applies(sharing.targets_of(line)) else None
    if isinstance(line, HoleBlock):
        return line if any(line.name.text in sharing.claims.get(one, ()) for one in targets) else None
    if isinstance(line, Block) and line.keyword == "require":
        return line._replace(items=tuple(item for item in line.items if applies(sharing.concerned(item))))
    return line


def _foreign(part: Program, targets: Sequence[str], sharing: _Sharing) -> Iterator[Declaration]:
    """The params of the other parts' models, and what is declared with them, unless this part names them.

    A free search also keeps those that it may need for its units or its groups.
    """
    named = sharing.reached(*(line for line in part.statements if not isinstance(line, Declaration)))
    if targets[0] not in sharing.models:
        named |= {name for name, line in sharing.params.items() if line.unit or line.per_group}
    foreign = set().union(*sharing.claims.values()) - named
    foreign -= {name for target in targets for name in sharing.claims.get(target, ())}
    return (line for line in part.declarations if sharing.reached(line) & foreign)
