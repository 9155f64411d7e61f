"""Yahoo's front-page logs, R6A and R6B. The article shown is uniform over the line's pool."""

from functools import lru_cache

from replay.log.convert.events import Event, Features, LeftOut, number


def parse_r6a(lines: list[str], _arm_id: str | None) -> Event:
    """`time shown click |user 2:v .. 6:v 1:1 |id 2:v .. 6:v 1:1 |id ...`"""
    head, user, pool = _split(lines[0])
    articles = [_article(text) for text in pool]
    names = [name for name, _ in articles]
    return _event(head, names, _six_features(user, "user"), dict(articles))


def parse_r6b(lines: list[str], _arm_id: str | None) -> Event:
    """`time id-shown click |user 1 9 11 |id-n |id-n ...`, with the indices of the user's ones."""
    head, user, pool = _split(lines[0])
    names = [text.strip() for text in pool]
    if not all(map(str.isdigit, user)) or not all(name.startswith("id-") for name in names):
        raise LeftOut("a user feature that is not an index, or an article without 'id-'")
    return _event(head, names, {f"user_{index}": 1.0 for index in user if index != "1"}, {})


def _split(line: str) -> tuple[list[str], list[str], list[str]]:
    head, *parts = line.split("|")
    user = parts[0].split() if parts else []
    if len(head.split()) != 3 or user[:1] != ["user"] or len(parts) < 2:
        raise LeftOut("not a time, an article, a click, |user and a pool")
    return head.split(), user[1:], parts[1:]


def _event(
    head: list[str], pool: list[str], user: Features, articles: dict[str, Features]
) -> Event:
    time, shown, click = head
    if click not in ("0", "1"):
        raise LeftOut("a click that is not 0 or 1")
    return Event(shown, float(click), 1 / len(pool), pool, user, articles, number(time))


@lru_cache(maxsize=4096)
def _article(text: str) -> tuple[str, Features]:
    name, *tokens = text.split() or [""]
    if name.isdigit() and not any(token[:2] in ("2:", "3:", "4:", "5:", "6:") for token in tokens):
        return name, {}  # it was still on offer, and so counts in the propensity
    return name, _six_features(tokens, "article")


def _six_features(tokens: list[str], prefix: str) -> Features:
    """Features 2 to 6. The first is the constant."""
    values = dict(token.partition(":")[::2] for token in tokens)
    if len(tokens) != 6 or values.keys() != set("123456"):
        raise LeftOut("a user or an article without exactly the features 1 to 6")
    return {f"{prefix}_{index}": number(values[index]) for index in "23456"}
