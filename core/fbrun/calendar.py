"""Period arithmetic for plugins.

A month is an integer, counted from January 1970, which is 0. So months can be added and subtracted. Every function
takes an array and returns one of the same length.
"""

from fbrun.data.calendar import month_end, month_of, month_start, months_before, nearest_month

__all__ = ["month_end", "month_of", "month_start", "months_before", "nearest_month"]
