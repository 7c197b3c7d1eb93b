"""Adding to CRSP's monthly returns the delisting returns that they lack."""

import pandas as pd

from fbrun import InputError
from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.crsp import crsp_format
from fbrun_sources.wrds.raw import Raw

_SHUMWAY = -0.3  # Shumway's (1997) estimate of the missing return of a delisting for cause
_STILL_LISTED = 100
_FOR_CAUSE = (500, *range(520, 585))
# The same in CIZ: the action of being dropped, for one of these reasons. Moves to another exchange are not among them.
_DROPPED = "GDR"
_CAUSES = tuple(
    "BKPY CORQ DEEX DELQ DERE EQRQ FARG FING INSC INSF LP MTMK MVOT OFFRE SHLD UNAV".split()  # noqa: SIM905
)
# Values of mthdelflg, which says whether the month's return holds the delisting return.
_INCLUDED = ("A", "P", "V")
_LEFT_OUT = ("G", "M")


def with_delistings(raw: Raw, monthly: pd.DataFrame) -> pd.DataFrame:
    """The columns permno, month and ret, with any delisting return compounded into its month."""
    gone = _ciz(raw, monthly) if crsp_format(raw) == "ciz" else _legacy(raw)
    stated = gone.final.where(gone.final >= -1)
    guessed = stated.isna() & gone.for_cause
    if guessed.any():
        raw.inputs.ledger.note(
            f"Delistings for cause that have no return, and are given {_SHUMWAY:.0%}: {guessed.sum():,}."
        )
    finals = gone[["permno", "month"]].assign(final=stated.mask(guessed, _SHUMWAY)).dropna()
    both = monthly.merge(finals, how="outer", on=["permno", "month"])
    compounded = (1 + both.ret.fillna(0)) * (1 + both.final) - 1
    return both.assign(ret=compounded.fillna(both.ret))[["permno", "month", "ret"]]


def _legacy(raw: Raw) -> pd.DataFrame:
    """The delistings in CRSP's legacy format, whose monthly file holds no delisting return."""
    gone = raw.unique(raw.read("msedelist"), ["permno"], "msedelist")
    gone = raw.keep(gone, gone.dlstcd != _STILL_LISTED, "msedelist", "still listed")
    return gone.assign(month=MONTHLY.period_of(gone.dlstdt), final=gone.dlret, for_cause=gone.dlstcd.isin(_FOR_CAUSE))


def _ciz(raw: Raw, monthly: pd.DataFrame) -> pd.DataFrame:
    """The delistings in the CIZ format. Its monthly file holds some of their returns, which must not count twice."""
    gone = raw.unique(raw.read("stkdelists"), ["permno"], "stkdelists")
    if monthly.mthdelflg.isna().all():
        raise InputError("The column mthdelflg of msf_v2 is blank. Export the table again with it.")
    unexplained = monthly.permno[monthly.mthdelflg.isin(_LEFT_OUT) & ~monthly.permno.isin(gone.permno)]
    if len(unexplained):
        raise InputError(
            f"stkdelists lacks {unexplained.nunique():,} of the stocks that msf_v2 shows as delisted with no return, "
            f"such as permno {unexplained.iloc[0]}. Export stkdelists for all stocks and dates."
        )
    included = monthly.permno[monthly.mthdelflg.isin(_INCLUDED)]
    gone = raw.keep(gone, ~gone.permno.isin(included), "stkdelists", "the monthly return already holds it")
    for_cause = (gone.delactiontype == _DROPPED) & gone.delreasontype.isin(_CAUSES)
    return gone.assign(month=MONTHLY.period_of(gone.delistingdt), final=gone.delret, for_cause=for_cause)
