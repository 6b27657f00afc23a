"""The two recommenders that the shop compares."""

from flask import Flask, request

from .catalogue import BESTSELLERS, PRICES

app = Flask(__name__)


@app.post("/bestsellers")
def bestsellers() -> dict[str, list[str]]:
    return _without_the_anchor(BESTSELLERS)


@app.post("/similar-price")
def similar_price() -> dict[str, list[str]]:
    price = PRICES.get(_anchor(), 20)
    return _without_the_anchor(sorted(PRICES, key=lambda item: abs(PRICES[item] - price)))


def _anchor() -> str:
    return str((request.get_json().get("anchor") or {}).get("item", ""))


def _without_the_anchor(ranked: list[str]) -> dict[str, list[str]]:
    return {"items": [item for item in ranked if item != _anchor()][:3]}
