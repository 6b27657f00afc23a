"""The shop. What it does for Armwise stands under comments that begin with that name."""

import secrets
from contextlib import suppress
from typing import Any

import urllib3
from flask import Flask, abort, redirect, render_template, request, session
from werkzeug import Response

from .catalogue import BESTSELLERS, PRICES

app = Flask(__name__)
app.config.update(SECRET_KEY=secrets.token_hex(), SESSION_COOKIE_SAMESITE="Lax")

# Armwise: its address and key come from ARMWISE_URL and ARMWISE_APP_KEY.
app.config.from_prefixed_env("ARMWISE")
http = urllib3.PoolManager(headers={"Authorization": f"Bearer {app.config['APP_KEY']}"}, timeout=2)


# Armwise: a call that fails gives None, and the shop goes on.
def armwise(path: str, retries: urllib3.Retry | bool = False, /, **body: Any) -> Any:
    with suppress(urllib3.exceptions.HTTPError, ValueError):
        return http.request("POST", app.config["URL"] + path, json=body, retries=retries).json()


@app.before_request
def welcome() -> None:
    session.setdefault("visitor", secrets.token_hex(8))
    session.setdefault("cart", [])


def user() -> str:
    return str(session.get("account", session["visitor"]))


def shelf(**place: str) -> dict[str, Any]:
    """The items to suggest at one place in the shop."""
    shown: dict[str, Any] = {"items": BESTSELLERS}

    # Armwise: the alias keeps a visitor's arm when they sign in. The user agent tells crawlers.
    who = {"alias": session["visitor"], "attributes": {"user_agent": request.user_agent.string}}
    shown |= armwise("/v1/recommend", user=user(), token=True, **who, **place) or {}

    return shown


@app.get("/")
def home() -> str:
    return render_template("home.html", prices=PRICES, shelf=shelf(placement="home"))


@app.get("/products/<item>")
def product(item: str) -> str:
    price = PRICES.get(item) or abort(404)
    beside = shelf(placement="product", anchor=item)
    return render_template("product.html", item=item, price=price, shelf=beside)


@app.get("/cart")
def cart() -> str:
    return render_template("cart.html", prices=PRICES, shelf=shelf(placement="cart"))


@app.post("/cart/<item>")
def add_to_cart(item: str) -> Response:
    if item not in PRICES:
        abort(404)
    session["cart"] = [*session["cart"], item]
    return redirect("/cart", 303)


@app.post("/sign-in")
def sign_in() -> Response:
    """Any name will do, as this shop has no passwords."""
    session["account"] = f"account-{request.form['name'][:50]}"
    return redirect("/cart", 303)


@app.post("/checkout")
def check_out() -> str:
    lines = [{"item": item, "price": PRICES[item]} for item in session["cart"] or abort(400)]
    order, session["cart"] = secrets.token_hex(6), []

    # Armwise: an order counts once, so it is safe to retry. A real shop would use its job queue.
    paid = {"type": "conversion", "user": user(), "order": order, "lines": lines}
    armwise("/v1/events", urllib3.Retry(3, allowed_methods=None), **paid)

    return render_template("thanks.html", order=order, lines=lines)
