"""Which analysts are technical: as the user states, or by the paper's rule from their degrees and skills."""

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun_sources.wrds.raw import Raw

DEGREES = "degrees"
FIELDS = "technical_fields"

# A field or a skill is technical if it holds one of these phrases, as whole words.
# fmt: off
_TECHNICAL = {
    "field": (
        # Named in the paper, with their usual variants.
        "statistics", "statistical", "stats", "biostatistics",
        "mathematics", "mathematical", "math", "maths",
        "computer science", "computer sciences", "computing", "comp sci", "cs", "eecs",
        "engineering", "engineer", "beng", "meng", "b eng", "m eng", "bsee", "msee",
        "computational",
        # Our reading of its "related quantitative fields".
        "physics", "astrophysics", "geophysics", "operations research", "operational research", "econometrics",
        "actuarial", "quantitative", "data science", "bioinformatics", "machine learning", "artificial intelligence",
    ),
    "skill": (
        # Named in the paper, with their usual variants.
        "machine learning", "ml", "artificial intelligence", "ai", "advanced statistics",
        # Our reading of what those cover.
        "deep learning", "neural networks", "natural language processing", "statistical learning",
        "statistical modeling", "statistical modelling", "bayesian", "econometrics", "data science",
    ),
}
# fmt: on
_NO_DEGREE = r"\b(?:minor|certificate|certification|course|bootcamp|high school|secondary|a levels?|associates?)\b"
# "Minor in Mathematics and Physics" runs to the end of its clause, and "Mathematics (minor)" from the start of its own.
_MINOR = r"(?i)\bminor(?:s|ed|ing)?\s*(?::|-|in\b)[^;|)]*|[^;|,/(&]*\(?\bminors?\b\s*(?:$|[;|,)])|\bminors?\b[^;|,)]*"
_IN_ANY_FIELD = (
    r"(?:(?:[bm] ?(?:a|s|sc|phil)|ab|ph ?d|d ?phil|(?:bachelor|master|doctor)(?: ?s|ate)?|(?:under)?graduate|degree|of"
    r"|science|arts|philosophy|hons)(?: |$))+"
)
_NOTHING = ("", "na", "n a", "none", "unknown")
_ANSWERS = {"1": True, "TRUE": True, "YES": True, "0": False, "FALSE": False, "NO": False}
_ALWAYS = -np.inf
_NEVER = np.inf


def has_backgrounds(raw: Raw) -> bool:
    return bool(raw.files("backgrounds") or raw.files(DEGREES))


def technical_from(raw: Raw, by_skills: bool) -> pd.Series:
    """For each analyst whose background is known, the first year as a technical one. It is infinite for the others."""
    if not raw.files(DEGREES):
        return _stated(raw)
    ruled = _by_the_rule(raw, by_skills)
    if not raw.files("backgrounds"):
        return ruled
    stated = _stated(raw)
    raw.inputs.ledger.note(f"Analysts whose kind is taken from backgrounds, whatever their degrees: {len(stated):,}.")
    return stated.combine_first(ruled)


def listed_fields(raw: Raw) -> pd.DataFrame:
    """Each distinct field and skill, with the built-in answer and the number of analysts who have it."""
    entries = _entries(raw)
    listed = entries.groupby(["kind", "name"]).analys.nunique().reset_index(name="analysts")
    listed.insert(2, "technical", _built_in(listed).astype(int))
    return listed.sort_values(["kind", "technical", "analysts"], ascending=[True, False, False], kind="stable")


def _stated(raw: Raw) -> pd.Series:
    people = raw.read("backgrounds")
    people = people.assign(kind=_answers(people, "backgrounds"))
    people = raw.unique(people, ["analys", "kind"], "backgrounds")
    repeated = people.analys[people.analys.duplicated()]
    if len(repeated):
        raise InputError(f"backgrounds: analyst {repeated.iloc[0]} is of both kinds. Keep one.")
    return pd.Series(np.where(people.kind, _ALWAYS, _NEVER), people.analys)


def _answers(rows: pd.DataFrame, table: str) -> pd.Series:
    answers = rows.technical.map(_ANSWERS)
    unknown = rows.technical[answers.isna()].fillna("")
    if len(unknown):
        raise InputError(f"{table}: technical cannot be '{unknown.iloc[0]}'. Write 1 or 0.")
    return answers.astype(bool)


def _by_the_rule(raw: Raw, by_skills: bool) -> pd.Series:
    entries = _entries(raw)
    is_technical = _built_in(entries)
    if raw.files(FIELDS):
        edited = entries.merge(_edited(raw, entries), how="left", on=["kind", "name"]).technical
        is_technical = edited.set_axis(entries.index).fillna(is_technical).astype(bool)
    is_field = entries.kind == "field"
    if not by_skills:
        is_technical &= is_field
    # Only its year is known, so a degree counts from the next one.
    first_years = (entries.year + 1).fillna(_ALWAYS).where(is_technical, _NEVER)
    first_year = first_years.groupby(entries.analys).min()

    has_degree = first_year.index.isin(entries.analys[is_field])
    unknown = ~has_degree & (first_year == _NEVER)
    technical = int((first_year < _NEVER).sum())
    by_degree = entries.analys[is_field & is_technical].nunique()
    if unknown.all():
        raise InputError(f"{DEGREES} has no analyst with a field of study. Fill in its column field.")
    note = (
        f"By {FIELDS if raw.files(FIELDS) else 'the built-in list of fields'}, {technical:,} analysts in {DEGREES} "
        f"are technical, {technical - by_degree:,} of them by a skill alone, and {(~unknown).sum() - technical:,} "
        "are not."
    )
    if unknown.any():
        note += f" Left out, since no degree of theirs is known: {unknown.sum():,}."
    raw.inputs.ledger.note(note)
    return first_year[~unknown]


def _entries(raw: Raw) -> pd.DataFrame:
    """A line for each field and each skill of each analyst: analys, kind, name and year."""
    rows = raw.read(DEGREES)
    if "field" not in rows and "major" not in rows:
        raise InputError(f"{DEGREES} has no column field, or major. Give each degree a row, with its field of study.")
    texts = rows.reindex(columns=["degree", "field", "major", "skills"]).astype("str")
    years = rows.reindex(columns=["year"]).year
    wrong = years[(years < 1900) | (years > 2200)]
    if len(wrong):
        raise InputError(f"{DEGREES}: year cannot be {wrong.iloc[0]:g}. Write it as 2005, or leave it empty.")

    # With no field, a degree's own name may show one, as "Bachelor of Engineering" does.
    subjects = texts.field.str.cat(texts.major, sep=";", na_rep="")
    telling_names = texts.degree.mask(_plain(texts.degree).str.fullmatch(_IN_ANY_FIELD))
    subjects = subjects.mask(_plain(subjects).isin(_NOTHING), telling_names)
    is_degree = ~_plain(_without_minors(texts.degree)).str.contains(_NO_DEGREE)
    is_degree &= ~_plain(texts.degree).str.fullmatch("minors?")
    fields = _split(_without_minors(subjects[is_degree]), r"[;|\n]")
    skills = _split(texts.skills, r"[;|,\n·•]")
    raw.keep(rows, rows.index.isin(fields.index.union(skills.index)), DEGREES, "no skill, and no degree in a field")
    entries = [
        fields.to_frame("name").assign(kind="field", analys=rows.analys, year=years),
        skills.to_frame("name").assign(kind="skill", analys=rows.analys, year=np.nan),
    ]
    return pd.concat(entries, ignore_index=True).dropna(subset="name")


def _without_minors(texts: pd.Series) -> pd.Series:
    return texts.str.replace(r"(?i) with (?:an? )?", ";", regex=True).str.replace(_MINOR, ";", regex=True)


def _split(texts: pd.Series, separators: str) -> pd.Series:
    names = _plain(texts.str.split(separators, regex=True).explode().astype("str"))
    return names[~names.isin(_NOTHING)]


def _plain(texts: pd.Series) -> pd.Series:
    """Lower case, and words alone. So spellings meet, and no name can be a spreadsheet's formula."""
    return texts.fillna("").str.lower().str.findall(r"[^\W_]+").str.join(" ").astype("str")


def _built_in(entries: pd.DataFrame) -> pd.Series:
    is_technical = pd.Series(False, entries.index)
    for kind, phrases in _TECHNICAL.items():
        is_technical |= (entries.kind == kind) & entries.name.str.contains(f"(?:^| )(?:{'|'.join(phrases)})(?: |$)")
    return is_technical


def _edited(raw: Raw, entries: pd.DataFrame) -> pd.DataFrame:
    """The user's own answers, by kind and name."""
    rows = raw.read(FIELDS)
    kinds = rows.reindex(columns=["kind"]).kind.astype("str").fillna("field").str.lower()
    unknown = kinds[~kinds.isin(list(_TECHNICAL))]
    if len(unknown):
        raise InputError(f"{FIELDS}: kind cannot be '{unknown.iloc[0]}'. Write field or skill.")
    rows = pd.DataFrame({"kind": kinds, "name": _plain(rows.name), "technical": _answers(rows, FIELDS)})
    rows = raw.unique(rows, ["kind", "name", "technical"], FIELDS)
    repeated = rows.name[rows.duplicated(["kind", "name"])]
    if len(repeated):
        raise InputError(f"{FIELDS}: '{repeated.iloc[0]}' is both technical and not. Keep one.")
    unused = rows.name[~(rows.kind + rows.name).isin(entries.kind + entries.name)]
    if len(unused):
        raw.inputs.ledger.warn(
            f"{FIELDS} has names that no analyst has, such as '{unused.iloc[0]}': {len(unused):,}. A name must match "
            "a whole field or skill, as `fbrun wrds fields` lists them."
        )
    return rows
