"""The one way benchmarks print their figures."""


def print_table(title, header, rows):
    """As Markdown. `rows` may be a generator: each is printed as soon as it is measured."""

    def show(row):
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)

    print(f"\n### {title}\n")
    show(header)
    show(["---"] * len(header))
    for row in rows:
        show(row)
