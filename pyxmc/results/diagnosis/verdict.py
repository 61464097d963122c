"""A diagnosis, as a sequence, as text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from pyxmc.results.findings import Finding

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings of `px.diagnose`, causes first. It is empty and false if there are none.

    `notes` are no faults: they say what could not be checked, or was too slight to count.
    """

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    chains: int
    draws: int

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, position: int) -> Finding:
        return self.findings[position]

    @property
    def headline(self) -> str:
        problems = _counted(len(self), "problem") if self else "No problems"
        chains = f"{self.chains:,} chains of " if self.chains > 1 else ""
        return f"{problems} found in {chains}{_counted(self.draws, 'draw')}."

    def __repr__(self) -> str:
        parts = [self.headline]
        for number, finding in enumerate(self, 1):
            paragraphs = [
                _wrapped(text, "   ") for text in (finding.message, f"What to try: {finding.advice}")
            ]
            parts.append("\n".join([f"{number}. {finding.title}", *paragraphs]))
        return "\n\n".join([*parts, *(_wrapped(f"Note: {note}", "") for note in self.notes)])

    def _repr_html_(self) -> str:
        items = "".join(
            f"<li><b>{finding.title}</b><p>{escape(finding.message)}</p>"
            f"<p><i>What to try:</i> {escape(finding.advice)}</p></li>"
            for finding in self
        )
        notes = "".join(f"<p><small>Note: {escape(note)}</small></p>" for note in self.notes)
        # The classes keep MathJax from reading a name between dollar signs as TeX.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{self.headline}</b></p>'
            f"{f'<ol>{items}</ol>' if items else ''}{notes}</div>"
        )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _wrapped(text: str, indent: str) -> str:
    # A label from a data file could hold a terminal's control codes.
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
