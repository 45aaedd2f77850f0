"""What each part of the language means, in a sentence or two of Markdown."""

from __future__ import annotations

from udsr_dsl.editor.source import Word
from udsr_dsl.language.syntax.readers import BLOCKS

# By keyword.
STATEMENTS = {
    "use": 'Starts from another file: a built-in one, or one of yours as in `use "base.sr"`.',
    "data": "Gives the columns of the table their roles, units and ranges.",
    "target": "The column to predict.",
    "input": "Columns that formulas may use. Without this line, every other numeric column is one.",
    "sigma": "The column that holds the standard deviation of each measurement.",
    "of": "Names the column whose standard deviations these are. Without it, they are the target's.",
    "weight": "The column that holds a factor on each row's squared residual.",
    "group": "The labels that tell experiments apart, for `per group` and for `holdout`.",
    "ignore": "Columns to leave out.",
    "time": "The clock of a dynamical system: numbers or dates, in any order.",
    "state": "Measured states of a dynamical system. A blank cell is a missing measurement.",
    "hidden": "A state that was not measured. It needs a `model`.",
    "initial": "Where each trajectory starts. A start that is not given is fitted.",
    "noise": "Says how the target scatters about the law.",
    "with": "Allows for `scatter` beyond the stated errors, or for `outliers`: rows that are wholly wrong.",
    "holdout": "Keeps rows from the search, to test the formulas on.",
    "unit": "Defines a unit of your own.",
    "const": "Names a known number.",
    "feature": "Names a formula of the inputs, which the search can use as one more input.",
    "def": "Defines an operator. The search uses it if the library lists it.",
    "param": "Names a fitted number, which has the same value wherever it stands.",
    "per": "Fits one value for each label in the `group` column.",
    "set": "Names a group of tokens, for rules and the library.",
    "basis": "Lists the terms that LINEAR may choose from.",
    "library": "The operators and numbers that the search may use. `+=` adds tokens, and `-=` removes them.",
    "constraints": "Rules that forbid or favour structures. `-=` removes inherited ones.",
    "grammar": "Spells out the admissible formulas: those that its first nonterminal derives.",
    "model": "Fixes the known part of the formula. The search fills in the holes, which start with `?`.",
    "hole": "Gives one hole of the model its own `library`, `constraints` or `grammar`.",
    "guess": "A formula of your own, which is fitted and shown beside what the search finds.",
    "require": "Properties that the finished formula must have, over the ranges of the inputs.",
    "pipeline": "Chooses and tunes the components of the search.",
    "stop": "The budget, as `time` or `evaluations`. The first limit reached ends the search.",
}

# The lines of `constraints` and `require`, by their names in grammars/sr.lark.
CLAIMS = {
    "length": "The formula has this many tokens.",
    "depth": "The formula's tree has this many levels, counting the leaves.",
    "at_most": "These tokens occur at most this often in total.",
    "at_least": "These tokens occur at least this often in total.",
    "exactly": "These tokens occur exactly this often in total.",
    "not_nested": "None of these is beneath another of them, at any distance.",
    "not_under": "None of the first is beneath one of the second, at any distance.",
    "not_directly_under": "None of the first is an argument of one of the second.",
    "not_beside": "None of the first shares an operator with one of the second.",
    "needs_ancestor": "Each of the first is beneath one of the second.",
    "only_under": "All that is beneath one of the second is one of the first.",
    "exclusive": "The formula draws on no more than one of these.",
    "invertible_above": "Every operator above one of these can be undone.",
    "no_inverse_pairs": "No operator stands directly on the one that it undoes, as in `log(exp(x))`.",
    "no_constant_operands": "No operator has only CONST as arguments.",
    "constants_carry_units": "CONST and the coefficients of LINEAR take whatever unit their place needs.",
    "prefer_length": "Favours formulas of about this many tokens, and forbids none.",
    "prefer_uniform_arity": "Gives leaves, unary operators and binary operators equal chances.",
    "prefer_tokens": "Multiplies the odds of each of these tokens by the factor.",
    "comparison": "The subject stays on that side of the bound.",
    "within": "The subject stays within both ends, which it may touch.",
    "increasing": "The subject never falls as the input grows.",
    "decreasing": "The subject never rises as the input grows.",
    "convex": "The subject curves only up.",
    "concave": "The subject curves only down.",
    "even": "The subject keeps its value when the input flips its sign.",
    "odd": "The subject flips its sign when the input does.",
    "symmetric": "The subject is unchanged when these inputs trade places.",
    "depends": "The subject really varies with each of these inputs.",
    "value_at": "The subject has this value there, whatever the other inputs are.",
    "tends": "The subject has this limit.",
    "conserved": "This formula of the states never changes along a trajectory.",
}

NAMES = {
    "CONST": "A number that is fitted separately wherever it occurs.",
    "LINEAR": "A sum of terms from a basis, each with a fitted coefficient.",
    "monomials": "A basis of all products of these, up to a total `degree` or with each of the `powers`.",
    "fourier": "A basis of 1, and the sines and cosines of a `period` up to an `order`.",
    "trig": "The set of the trigonometric functions and their inverses.",
    "inputs": "The set of the inputs and the features. In a hole, its arguments.",
    "unary": "The set of the operators and defs with one argument.",
    "binary": "The set of the operators and defs with two arguments.",
    "pi": "The number 3.14159…",
    "inf": "Infinity, as the open end of a range or in a limit.",
}


def meaning_of(word: Word) -> str | None:
    """That of a keyword, or else of the line that the word stands in."""
    phrase = word.phrase
    if phrase.start in ("rule", "property"):
        return CLAIMS.get(phrase.kind)
    if phrase.start in ("statement", "columns"):
        return STATEMENTS.get(word.text if word.is_keyword else "") or STATEMENTS.get(phrase.heading)
    return next((STATEMENTS[block] for block, (start, _) in BLOCKS.items() if start == phrase.start), None)
