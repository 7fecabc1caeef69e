"""Currencies beside amounts. They are listed, since `USD 12` is an amount and `CUST 12` a code of the same shape."""

import pandas as pd

# ISO 4217, less the codes that are more often words before a number, such as TOP, CUP and ALL.
CODES = """
aed afn amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd btn bwp byn bzd cad cdf chf clp cny cop
crc cve czk djf dkk dop dzd egp ern etb eur fjd fkp gbp gel ghs gip gmd gnf gtq gyd hkd hnl hrk htg huf idr ils inr iqd
irr isk jmd jod jpy kes kgs khr kmf kpw krw kwd kyd kzt lak lbp lkr lrd lsl lyd mad mdl mga mkd mmk mnt mru mur mvr mwk
mxn myr mzn nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar sbd scr sdg sek sgd shp sle
srd ssp stn syp szl thb tjs tmt tnd try ttd twd tzs uah ugx usd uyu uzs ves vnd vuv wst xaf xcd xof xpf yer zar zmw
"""
WORDS = """
dollars? euros? pounds? francs? pesos? rupees? ro?ubles? yen yuan rmb won reais kron[aeo]r? lir[ae] lei rand
zł kč kr sfr руб грн 円 元 원
"""  # noqa: RUF001
SIGN = r"[a-z]{0,3}\$|[€£¥₹₩₽₺₴₪₫₦₱฿₡₲₵₸]"  # R$ and US$ too
NAME = rf"(?:{'|'.join(CODES.split() + WORDS.split())})\.?|{SIGN}"
# Without a dot or a space, rs123 is a gene variant. A zero after the letters, as in CAD001, marks a code.
BEFORE = rf"^([-+(]?)(?:{NAME}|(?:rs|rp|fr)\.|(?:rs|rp) )(\s*[-+(]?\s*[$€£¥]?(?:[1-9]|0$|0?[.,][0-9]))"
AFTER = rf"([0-9)])(?:[.,]-)?\s*(?:{NAME}|tl)(\)?)$"


def without_currency(texts: pd.Series) -> pd.Series:
    """The lower-case texts, less a currency's code, name or sign before or after an amount."""
    return texts.str.replace(BEFORE, r"\1\2", regex=True).str.replace(AFTER, r"\1\2", regex=True)
