"""The Content-Security-Policy of the page and of the replay report."""

from base64 import b64encode
from hashlib import sha256


def source_of(inline: str) -> str:
    """Admits one inline script or style sheet, by its exact text."""
    return f"'sha256-{b64encode(sha256(inline.encode()).digest()).decode()}'"


def policy(scripts: str, styles: str, *more: str) -> str:
    # Plotly adds an empty style element, then fills it through the CSS object model.
    own = f"script-src {scripts}", f"style-src {styles} {source_of('')}"
    return "; ".join(("default-src 'none'", "base-uri 'none'", "form-action 'none'", *own, *more))
