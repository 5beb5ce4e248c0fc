"""Changes to a catalogue that move no rating to another product."""

from collections.abc import Sequence

from bootstrap.store import Proposal
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import GOOD
from tipoff.files.exports import Facts, Row, folded, namesakes
from tipoff.files.tables import quoted, without_personal_columns

# Any other column, such as a URL, could end up in a member's probe command.
PROPOSABLE = ("title", "year", "author", "isbn", "imdb")


def with_file(catalogue: Catalogue, products: Catalogue, rename: bool = False) -> Catalogue:
    """Ratings follow the id, so a file that numbers its rows afresh must not pass unnoticed."""
    index, titles = catalogue.index, catalogue.titles
    clashes = [
        (product_id, old, title)
        for product_id, title in zip(products.ids, products.titles, strict=True)
        if product_id in index and (old := titles[index[product_id]]) not in (title, product_id)
        if folded(old) != folded(title)
    ]
    if clashes and not rename:
        product_id, old, title = map(quoted, clashes[0])
        more = f", and {len(clashes) - 1:,} more differ" if len(clashes) > 1 else ""
        raise TipoffError(
            f"The id {product_id} is {old} in the catalogue and {title} in the file{more}. "
            "Ratings follow the id: give new products new ids, or correct titles with "
            "`tipoff catalog add FILE --rename`."
        )
    return without_personal_columns(catalogue).merged(products)


def with_proposals(catalogue: Catalogue, proposals: Sequence[Proposal]) -> Catalogue:
    """Only ever appends. A second entry for one work would leave its imports ambiguous."""
    offered = _as_catalogue([it for it in proposals if it.id not in catalogue.index])
    facts = Facts(offered)
    rows: list[Row] = [facts.row(at, GOOD) for at in range(offered.size)]
    known = namesakes(catalogue, rows)
    new = {row.id for row, products in zip(rows, known, strict=True) if not products}
    return catalogue.merged(_as_catalogue([it for it in proposals if it.id in new]))


def _as_catalogue(proposals: Sequence[Proposal]) -> Catalogue:
    columns = {name: [it.row.get(name, "") for it in proposals] for name in PROPOSABLE}
    filled = {name: cells for name, cells in columns.items() if name == "title" or any(cells)}
    return Catalogue({"id": [it.id for it in proposals], **filled})
