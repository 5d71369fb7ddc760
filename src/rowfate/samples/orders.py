"""A shop's daily exports, for `pipelines/orders.yml`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from rowfate.samples.basics import clock, date_of, money, require_positive, require_share

TABLE = "order_snapshot"
_WEEK = 7
_STATUSES = ("created", "paid", "shipped", "delivered")
#: The error class of each fault, and how it spoils a sound document.
_FAULTS: tuple[tuple[str, Callable[[str], str]], ...] = (
    ("not_an_object", lambda text: text[:120]),
    ("not_an_object", lambda text: f"[{text}]"),
    ("keyset_mismatch", lambda text: text[:-1] + ',"coupon":"SUMMER"}'),
    ("keyset_mismatch", lambda text: text.replace('"delivery":', '"shipping":')),
    ("field_invalid", lambda text: text.replace('"user_id":', '"user_id":-')),
    ("field_invalid", lambda text: text.replace('","discount"', '5","discount"')),
    ("field_invalid", lambda text: text.replace('Z","updated_at"', '","updated_at"')),
)


class Message(NamedTuple):
    #: The order's id.
    key: str
    value: str
    #: The `error_class` that the contract gives it, or None if it is sound.
    fault: str | None = None


@dataclass(frozen=True)
class Orders:
    """`orders` new orders a day. About the share `faults` of them is also sent once in a faulty form."""

    orders: int = 1_000
    faults: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive("orders", self.orders)
        require_share(self.faults)

    def day(self, day: int) -> Iterator[Message]:
        """A day's export, counting from 1: its orders and those of the six days before, as they stand."""
        require_positive("day", day)
        random = Random(f"{self.seed}/faults/{day}")
        made = 0
        for created in range(max(1, day - _WEEK + 1), day + 1):
            for message in self._orders(created, day):
                yield message
                if random.random() < self.faults:
                    fault, spoil = _FAULTS[made % len(_FAULTS)]
                    made += 1
                    yield Message(message.key, spoil(message.value), fault)

    def _orders(self, created: int, today: int) -> Iterator[Message]:
        draw = Random(f"{self.seed}/orders/{created}").random
        for index in range(self.orders):
            order_id = f"o-{(created - 1) * self.orders + index + 1:09}"
            time = f"T{clock(index * 86_400 // self.orders)}.{int(draw() * 1000):03}Z"
            # An order takes a step every `pace` days, so only some have moved on since yesterday.
            pace = 1 + int(draw() * 3)
            step = min((today - created) // pace, len(_STATUSES) - 1)
            lines = [
                (int(draw() * 5000), 1 + int(draw() * 3), 199 + int(draw() * 9000))
                for _ in range(1 + int(draw() ** 2 * 3))
            ]
            items = ",".join([f'{{"sku":"S{sku}","qty":{qty},"price":"{money(cost)}"}}' for sku, qty, cost in lines])
            amount = sum([qty * cost for _, qty, cost in lines])
            discount = amount // 10 if draw() < 0.3 else 0
            delivery = 499 if amount < 5000 else 0
            yield Message(
                order_id,
                f'{{"order_id":"{order_id}","user_id":{1 + int(draw() * 1_000_000)},'
                f'"status":"{_STATUSES[step]}","created_at":"{date_of(created)}{time}",'
                f'"updated_at":"{date_of(created + step * pace)}{time}","items_total":"{money(amount)}",'
                f'"discount":"{money(discount)}","delivery":"{money(delivery)}",'
                f'"total":"{money(amount - discount + delivery)}","items":[{items}],'
                f'"snapshot_date":"{date_of(today)}"}}',
            )
