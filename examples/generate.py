"""Write the made-up data of docs/examples.md as CSV files: python3 examples/generate.py FOLDER"""

import csv
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

Row = tuple[object, ...]

RINGS = {"a": 14, "b": 10, "c": 7}
HOTSPOTS = [  # latitude, longitude, spread in metres, pickups, usual fare
    (52.5251, 13.3694, 40, 400, 14),
    (52.5219, 13.4132, 60, 250, 11),
    (52.3650, 13.5100, 90, 150, 55),
]
TOPICS = {"sport": 300, "finance": 200, "health": 120, "travel": 60}
METRES_IN_A_DEGREE = 111_195


def accounts() -> Iterator[Row]:
    """Honest accounts, then those of the rings."""
    rings = ["none"] * 1500 + [ring for ring, size in RINGS.items() for _ in range(size)]
    return ((f"account{number:04}", ring) for number, ring in enumerate(rings))


def logins(random: Random) -> Iterator[Row]:
    """A household of three shares a device, a ring shares four, and anyone may use the kiosk."""
    for number, (account, ring) in enumerate(accounts()):
        if ring == "none":
            yield account, f"home{number // 3:03}"
        else:
            yield from ((account, f"burner-{ring}{n}") for n in random.sample(range(4), 2))
        if random.random() < 0.2:
            yield account, "kiosk"


def pickups(random: Random) -> Iterator[Row]:
    """Three busy taxi ranks, among pickups from all over a city."""
    for latitude, longitude, spread, count, fare in HOTSPOTS:
        north = spread / METRES_IN_A_DEGREE
        east = north / math.cos(math.radians(latitude))
        for _ in range(count):
            place = random.gauss(latitude, north), random.gauss(longitude, east)
            yield *place, fare + random.randint(-5, 5)
    for _ in range(2000):
        yield random.uniform(52.35, 52.65), random.uniform(13.1, 13.7), random.randint(6, 40)


def documents(random: Random) -> Iterator[Row]:
    """Embeddings of 64 numbers and of any length, about a direction for each topic."""

    def noise() -> list[float]:
        return [random.gauss(0, 1) for _ in range(64)]

    centres = {topic: noise() for topic in TOPICS}
    for topic, count in (TOPICS | {"other": 40}).items():
        for number in range(count):
            centre, length = centres.get(topic) or noise(), random.uniform(0.2, 5)
            vector = [
                round(length * (c + 0.6 * n), 4) for c, n in zip(centre, noise(), strict=True)
            ]
            yield f"{topic}{number:03}", topic, vector


def write(path: Path, header: str, rows: Iterable[Row]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    links = list(logins(Random(1)))
    write(folder / "accounts.csv", "id ring", accounts())
    write(folder / "devices.csv", "id", dict.fromkeys(link[1:] for link in links))
    write(folder / "logins.csv", "from to", links)
    trips = ((f"trip{number:04}", *row) for number, row in enumerate(pickups(Random(2))))
    write(folder / "pickups.csv", "id lat lon fare", trips)
    write(folder / "documents.csv", "id topic embedding", documents(Random(3)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
