"""Posteriors of posteriordb written in pyxmc, and the gate that holds their draws to the references."""

from posteriordb_runner.catalogue import build, names
from posteriordb_runner.checking import Outcome, Settings, check
from posteriordb_runner.database import EMBEDDED, DatabaseError
from posteriordb_runner.gate import Verdict, judge, judge_by_summary

__all__ = [
    "EMBEDDED",
    "DatabaseError",
    "Outcome",
    "Settings",
    "Verdict",
    "build",
    "check",
    "judge",
    "judge_by_summary",
    "names",
]
