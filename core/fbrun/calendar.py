"""Period arithmetic for plugins.

A panel's own calendar is `panel.calendar`. `MONTHLY` and `ANNUAL` are for sources that build their own rows. Their
periods are months counted from January 1970, which is 0. They also have `period_ending_near(dates)`, which reads a
date up to the 14th as the end of the month before, so that a 53-week year that ends on 2 January is December's.
"""

from fbrun.data.calendar import ANNUAL, MONTHLY, Calendar

__all__ = ["ANNUAL", "MONTHLY", "Calendar"]
