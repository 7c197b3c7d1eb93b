"""The rule for who is technical."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fbrun import InputError, Inputs
from fbrun_sources.wrds.backgrounds import technical_from
from fbrun_sources.wrds.raw import Raw

# Degree, field and skills; and whether that makes an analyst technical, or None if it does not tell.
PROFILES = [
    ("BS", "Statistics", "", True),
    ("B.A.", "Economics & Applied Math", "", True),
    ("MS", "COMPUTER SCIENCE", "", True),
    ("BSc", "Chemical Engineering, minor in History", "", True),
    ("PhD", "Computational Biology", "", True),
    ("Bachelor of Engineering (B.Eng.)", "", "", True),
    ("BS, with a minor in Music", "Physics", "", True),
    ("BA", "Mathematics with Economics minor", "", True),
    ("BS", "Physics (Minor: Economics)", "", True),
    ("BA", "Finance", "Excel, Machine Learning", True),
    ("", "", "Artificial Intelligence (AI)", True),
    ("BS", "Biology", "", False),
    ("MBA", "", "", False),
    ("BA", "Economics", "Retail; HTML; Statistics", False),
    ("BA", "Physical Education", "", False),
    ("BA", "Economics, minor in Mathematics and Physics", "", False),
    ("BA", "Economics, Mathematics (minor)", "", False),
    ("BA", "Finance with a Computer Science minor", "", False),
    ("BA", "History (Math minor)", "", False),
    ("Minor", "Mathematics", "", None),
    ("Certificate", "Data Science", "", None),
    ("", "N/A", "Valuation", None),
    ("", "", "", None),
    ("Ph.D.", "", "", None),
    ("Bachelor of Science (B.S.)", "", "", None),
]


def classified(by_skills=True):
    inputs = Inputs()
    return technical_from(Raw(Path(), inputs), by_skills), inputs.ledger


def write_profiles():
    profiles = pd.DataFrame(PROFILES, columns=["Degree", "Field", "Skills", "expected"]).rename_axis("ANALYS")
    profiles.drop(columns="expected").to_csv("degrees.csv")
    return profiles.expected.dropna()


def test_degrees_and_skills():
    expected = write_profiles()
    found, ledger = classified()
    assert (found < np.inf).to_dict() == expected.to_dict()
    assert "11 analysts in degrees are technical, 2 of them by a skill alone, and 8 are not" in ledger.notes[0]
    assert ledger.attrition().lost.sum() == 5 and ledger.notes[0].endswith("is known: 1.")
    by_degree = expected.drop(10).to_dict() | {9: False}
    assert (classified(by_skills=False)[0] < np.inf).to_dict() == by_degree


def test_any_degree_counts_from_the_year_after_it():
    Path("degrees.csv").write_text("analys,major,year\n1,History,1990\n1,Statistics,2004\n2,Physics,\n3,Law,2001")
    assert classified()[0].to_dict() == {1: 2005, 2: -np.inf, 3: np.inf}


def test_the_user_can_edit_the_list_and_overrule_it_for_an_analyst(cli):
    Path("degrees.csv").write_text("analys,field,skills\n1,Biology,\n2,Physics,\n3,=1+1,Python\n4,physics,\n5,Math,")
    assert cli("wrds fields .").exit_code == 0
    listed = pd.read_csv("technical_fields.csv").set_index("name")
    assert listed.technical.to_dict() == {"physics": 1, "math": 1, "1 1": 0, "biology": 0, "python": 0}
    assert listed.analysts["physics"] == 2
    listed.assign(technical=1 - listed.technical).drop("math").to_csv("technical_fields.csv")
    assert "may hold your edits" in cli("wrds fields .").stderr
    assert list(classified()[0] < np.inf) == [True, False, True, False, True]
    Path("backgrounds.csv").write_text("analys,technical\n2,1\n5,0\n6,1")
    assert list(classified()[0] < np.inf) == [True, True, True, False, False, True]
    Path("technical_fields.csv").write_text("name,technical\nBiologgy,1")
    assert "biologgy" in classified()[1].warnings[0]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("degrees", "analys,subject\n1,Physics", "no column field"),
        ("degrees", "analys,field\n1,", "no analyst with a field"),
        ("degrees", "analys,field,year\n1,Physics,98", "year cannot be 98"),
        ("technical_fields", "name,technical\nPhysics,maybe", "Write 1 or 0"),
        ("technical_fields", "name,technical\nPhysics,1\nphysics,0", "both technical and not"),
        ("technical_fields", "kind,name,technical\nhobby,Physics,1", "Write field or skill"),
    ],
)
def test_refusals_name_the_cause(name, text, message):
    write_profiles()
    Path(f"{name}.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        classified()
