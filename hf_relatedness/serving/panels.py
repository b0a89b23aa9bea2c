"""The playground's HTML. Every text from a user, a model or an index goes through `escaped`."""

import html
from collections.abc import Sequence

from hf_relatedness.index.explanation import Explanation
from hf_relatedness.text.highlight import stretches

# Gradio's HTML component is a JavaScript and a Handlebars template, so their marks are made harmless too.
_TEMPLATE_MARKS = str.maketrans({mark: f"&#{ord(mark)};" for mark in "${}`\\@"})
_BUTTON = 'class="boosted" role="button" tabindex="0" aria-expanded="false"'  # a real one would part from its comma
_WITHOUT_A_PATH = {"encoder": "near in meaning", "pairs": "said in reply to it"}
_WIDTH, _NODE_HEIGHT, _GAP = 280, 32, 52  # of the picture
_LONGEST_LABEL = 24


def escaped(text: str) -> str:
    return html.escape(text).translate(_TEMPLATE_MARKS)


def heading(model: str) -> str:
    return (
        "<header><h1>hf-relatedness</h1><p>The same model answers twice: alone, and steered toward your subject."
        f" <code>{escaped(model)}</code></p></header>"
    )


def plain(reply: str | None, is_growing: bool = False) -> str:
    return _panel("Plain", reply if reply is None else escaped(reply), is_growing)


def steered(reply: str | None, reasons: Sequence[Explanation] = (), kind: str = "", is_growing: bool = False) -> str:
    if reply is None or is_growing:
        return _panel("Steered", reply and escaped(reply), is_growing)
    text = "".join(
        escaped(piece) if place is None else f'<mark {_BUTTON} data-why="{place}">{escaped(piece)}</mark>'
        for piece, place in stretches(reply, [reason.word for reason in reasons])
    )
    hint = "Pick a highlighted word to see why it was boosted." if reasons else "No word of this reply was boosted."
    cards = "".join(_why(place, reason, kind) for place, reason in enumerate(reasons))
    return _panel("Steered", text, False, f'<p class="hint">{hint}</p>{cards}')


def _panel(title: str, text: str | None, is_growing: bool, below: str = "") -> str:
    body = '<p class="hint">The reply will appear here.</p>' if text is None else f'<p class="reply">{text}</p>'
    return f'<section class="panel" aria-busy="{str(is_growing).lower()}"><h2>{title}</h2>{body}{below}</section>'


def _why(place: int, reason: Explanation, kind: str) -> str:
    return (
        f'<aside class="why" data-why="{place}" hidden><dl><dt>Word</dt><dd>{escaped(reason.word)}</dd>'
        f"<dt>Score</dt><dd>{reason.score:.2f}</dd><dt>From</dt><dd>{escaped(reason.source)}</dd></dl>"
        f"{_picture(reason, kind)}</aside>"
    )


def _picture(reason: Explanation, kind: str) -> str:
    """The path from the message's word down to the reply's. An arrow points as its edge does in the graph."""
    stops, edges = [reason.source], []
    for head, relation, tail in reason.path:
        edges.append((relation, "down" if head == stops[-1] else "up"))
        stops.append(tail if head == stops[-1] else head)
    if not edges and reason.source != reason.word:
        stops, edges = [reason.source, reason.word], [(_WITHOUT_A_PATH.get(kind, ""), "none")]
    step, x = _NODE_HEIGHT + _GAP, 36
    parts = []
    for place, (relation, direction) in enumerate(edges):
        top, bottom = place * step + _NODE_HEIGHT + 4, (place + 1) * step - 2
        tip, back = (bottom, bottom - 9) if direction == "down" else (top, top + 9)
        parts.append(f'<line class="edge {direction}" x1="{x}" x2="{x}" y1="{top}" y2="{bottom}"/>')
        parts += [f'<path class="tip" d="M{x} {tip}L{x - 5} {back}h10z"/>'] * (direction != "none")
        parts.append(f'<text class="relation" x="{x + 14}" y="{(top + bottom) // 2}">{_label(relation)}</text>')
    for place, stop in enumerate(stops):
        role, y = "node end" if place == len(stops) - 1 else "node", place * step + 1
        parts.append(f'<rect class="{role}" x="1" y="{y}" width="{_WIDTH - 2}" height="{_NODE_HEIGHT}" rx="16"/>')
        parts.append(f'<text x="18" y="{y + _NODE_HEIGHT // 2}">{_label(stop)}</text>')
    box = f"0 0 {_WIDTH} {len(edges) * step + _NODE_HEIGHT + 2}"
    return f'<svg viewBox="{box}" role="img" aria-label="{escaped(str(reason))}">{"".join(parts)}</svg>'


def _label(text: str) -> str:
    return escaped(text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…")
