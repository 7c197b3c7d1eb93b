"""What reports call the things that several sources share."""

FIRMS = {"entities": "firms", "Entity effects": "Firm effects"}
ACCOUNTS = {
    "bm": "book to market",
    "book": "book value",
    "eps": "EPS",
    "previous_eps": "previous EPS",
    "rd": "R&D intensity",
    "roa": "return on assets",
}
EPS = "earnings per share, in dollars"
