"""`python -m tests.bench.publish`: writes the tables and the chart of docs/speed.md from docs/speed.json."""

import re
from xml.sax.saxutils import escape

from tests.lab import REPOSITORY

from .installers import INSTALLERS
from .results import CLOUD_RACES, GROWTHS, HEAT, PLAYBOOK, RACES, Results

PAGE = REPOSITORY / "docs/speed.md"
BLUE, GREY, PALE = "#0969da", "#8c959f", "#bfc6cd"
COLOURS = dict(zip(INSTALLERS, (BLUE, GREY, PALE), strict=True)) | {HEAT: GREY, PLAYBOOK: PALE}
CHARTED = RACES | CLOUD_RACES
WIDTH, LEFT, LONGEST, LINE = 730, 124, 520, 22


def chart(results: Results) -> str:
    """A bar for each median, and a line for its range."""
    rows = [row for row in CHARTED if row in results.samples]
    slowest = max(
        (cost.seconds for row in rows for costs in results.samples[row].values() for cost in costs), default=1
    )
    scale, shapes, y = LONGEST / slowest, [], 0
    for row in rows:
        y += LINE + 8
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(CHARTED[row].title)}</text>')
        for name in (name for name in COLOURS if results.costs(row, name)):
            y += LINE
            median, ends = results.median(row, name), [LEFT + c.seconds * scale for c in results.costs(row, name)]
            shapes += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LEFT}" y="{y - 13}" width="{median * scale:.1f}" height="17" fill="{COLOURS[name]}"/>',
                f'<path d="M{min(ends):.1f} {y - 4.5}H{max(ends):.1f}" stroke="#1f2328"/>',
                f'<text x="{max(ends) + 6:.1f}" y="{y}">{median:.1f} s</text>',
            ]
    size = f'width="{WIDTH}" height="{y + LINE}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    title = "<title>Seconds that each tool takes; shorter is better</title>"
    return "\n".join([head, title, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def page(text: str, results: Results) -> str:
    parts = [results.tables()]
    if CHARTED.keys() & results.samples.keys():
        parts.append("![Seconds that each installer takes](speed.svg)")
    rows = {row: row for row in RACES} | {row: f"{row}-{growth.sizes[1]}" for row, growth in GROWTHS.items()}
    if missing := [f"`{row}`" for row, sample in rows.items() if sample not in results.samples]:
        parts.append(f"Not measured: {', '.join(missing)}.")
    return re.sub(r"(?s)(?<=<!-- results -->).*(?=<!-- end -->)", lambda _: "\n" + "\n\n".join(parts) + "\n", text)


if __name__ == "__main__":
    published = Results.load(PAGE.with_suffix(".json"))
    PAGE.write_text(page(PAGE.read_text(), published))
    PAGE.with_suffix(".svg").write_text(chart(published))
