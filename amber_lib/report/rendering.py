"""The templates, and how values are written in them."""

from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from amber_lib.data.columns import leaks
from amber_lib.metrics.task import LABELS, format_number

_LOADER = jinja2.PackageLoader("amber_lib.report", "templates")


def rounded(values: Any, digits: int = 4) -> list[Any]:
    """Numbers for a page's script, without the digits that would only fill the file."""
    return list(np.asarray(values, float).round(digits).tolist())


def _verbatim(name: str) -> Markup:
    """A script or a style sheet as it is, since its braces are not a template's."""
    return Markup(_LOADER.get_source(TEMPLATES, name)[0])


TEMPLATES = jinja2.Environment(loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined)
TEMPLATES.filters |= {
    "number": format_number,
    "count": "{:,}".format,
    "price": "{:,.12g}".format,
    "percent": "{:.0%}".format,
    "signed": "{:+z.4f}".format,
}
TEMPLATES.tests["leak"] = leaks.REASONS.__contains__
TEMPLATES.globals |= {"labels": LABELS, "verbatim": _verbatim}
TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
