"""Whether production rules derive a plain tree, by trying every alternative."""

from functools import cache

from plain_trees import from_text


@cache
def _rules(grammar):
    rules = {}
    for line in grammar.split(";"):
        left, right = line.split("->")
        rules.setdefault(left.strip(), []).extend(
            from_text(text.strip().replace("^", "**")) for text in right.split("|")
        )
    return rules


def derives(grammar, tree):
    """`grammar` holds rules with `;` between them. No chain of bare nonterminals may lead back to itself."""
    rules = _rules(grammar)

    def matches(pattern, node):
        if pattern.name in rules:
            return any(matches(alternative, node) for alternative in rules[pattern.name])
        return pattern.name == node.name and all(map(matches, pattern.args, node.args))

    return matches(from_text(next(iter(rules))), tree)
