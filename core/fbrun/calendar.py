"""Period arithmetic for plugins, in whole months counted from January 1970."""

from fbrun.data.calendar import month_end, month_of, month_start, months_before, nearest_month

__all__ = ["month_end", "month_of", "month_start", "months_before", "nearest_month"]
