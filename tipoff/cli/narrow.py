"""`tipoff narrow`: this or that, in the terminal."""

from typing import TYPE_CHECKING

import typer

from peer.errors import UsageError
from tipoff.cli.choosing import label
from tipoff.cli.common import HomeOption, JsonOption, blocking, service_at
from tipoff.cli.ratings import rated, warn
from tipoff.cli.terminal import ask, note, say, say_json
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.app import ServiceClient
    from tipoff.app.lookup import ProductInfo
    from tipoff.app.narrowing import NarrowingStep

commands = typer.Typer()

KEYS = "1 or 2: closer   1! or 2!: that's it   n: neither   ?: don't know these   u: undo   q: quit"
REPLIES = (
    ("first", ("1", "this")),
    ("second", ("2", "that")),
    ("neither", ("n", "neither")),
    ("unknown", ("?", "d", "don't know")),
)
CHOICES = (("1!", "!1", "this!"), ("2!", "!2", "that!"))


@commands.command()
@blocking
async def narrow(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Find the product you have in mind by saying which of two is closer."""
    from tipoff.app.narrowing import EndNarrowing, StartNarrowing

    async with service_at(home, control=True) as service:
        note("Think of what you want. Your answers stay on this machine.")
        note(KEYS)
        question, found = await _converse(service, await service.call(StartNarrowing()))
        await service.call(EndNarrowing(question.session))
        questions = question.answered + (found is not None)
        if as_json:
            guesses = [{"id": it.id, "title": it.title} for it in question.guesses if not found]
            product = {"id": found and found.id, "title": found and found.title}
            say_json(product | {"questions": questions, "guesses": guesses})
        elif found:
            say(f"Found {found.title} (id {found.id}) in {counted(questions, 'question')}.")
        elif question.guesses:
            note("The likeliest so far:")
            for guess in question.guesses:
                note(f"  {label(guess)} (id {guess.id})")
        if found is None:
            raise typer.Exit(1)
        await _offer_to_rate(service, found)


async def _converse(
    service: "ServiceClient", question: "NarrowingStep"
) -> tuple["NarrowingStep", "ProductInfo | None"]:
    from tipoff.app.narrowing import AnswerQuestion, UndoAnswer
    from tipoff.narrow import Reply

    while True:
        # A catalogue of one has no pair, and only a guess.
        shown = question.pair or (() if question.answered else question.guesses[:1])
        note("")
        for number, product in enumerate(shown, 1):
            note(f"  {number}  {label(product)}")
        if question.pair:
            prompt = f"Question {question.answered + 1}. Which is closer? "
        else:
            prompt = f"Nothing more to ask. {'1!: it is that' if shown else 'u: undo'}   q: quit "
        typed = await ask(prompt)
        if typed is None or (typed := typed.lower()) in ("q", "quit"):
            return question, None
        for product, words in zip(shown, CHOICES, strict=False):
            if typed.replace(" ", "") in words:
                return question, product
        reply = next((Reply(name) for name, words in REPLIES if typed in words), None)
        if reply and question.pair:
            question = await service.call(
                AnswerQuestion(question.session, question.answered, reply)
            )
        elif typed in ("u", "undo") and question.answered:
            question = await service.call(UndoAnswer(question.session, question.answered))
        else:
            note("There is nothing to undo." if typed in ("u", "undo") else KEYS)


async def _offer_to_rate(service: "ServiceClient", product: "ProductInfo") -> None:
    from tipoff.app.lookup import ProductRef
    from tipoff.app.ratings import Rate

    while typed := await ask(
        "Rate it? Stars, good or bad, as in '4' or '4 private'. Enter skips: "
    ):
        grade = typed.lower().removesuffix("private").strip()
        try:
            change = await service.call(
                Rate(ProductRef(product.id, product.title), grade, grade != typed.lower() or None)
            )
        except UsageError as error:
            note(str(error))
        else:
            note(rated(change))
            return warn(change.delivery)
    return None
