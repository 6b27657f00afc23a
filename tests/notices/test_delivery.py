"""Notices from a real service to a real SMTP server and a webhook, and `armwise notify`."""

import os
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

from armwise_service.archive.place import name_for
from armwise_service.notices.digest import digest_id, last_due
from tests.render import courses
from tests.render.shop import write_events
from tests.support.cli import armwise
from tests.support.inboxes import PASSWORD, TOKEN, Mailbox, Webhook
from tests.support.logs import moved
from tests.support.redis import start_redis
from tests.support.service import Service, definition, eventually

LINKS = "https://armwise.example.com"


def test_each_channel_gets_every_notice_through_a_kill_of_the_worker(tmp_path):
    now = datetime.now(UTC)
    sales, refunds = courses.refunded_shop()
    three_arms = {"arms": [{"name": name} for name in "abc"], "on_harm": "drop"}
    tests = {
        "won": (sales, 30, {"plan": {"primary": "revenue", "days": 7}}),
        "harmful": (courses.shop({"a": 0.4, "b": 0.4, "c": 0.1}, 1800, days=9), 9, three_arms),
        "held": (courses.shop_that_loses_orders(days=18), 18, {}),
        "broken": ([], 9, {}),
    }
    starts = {key: now - timedelta(days=days) for key, (_, days, _) in tests.items()}
    past = (row for key, (events, *_) in tests.items() for row in moved(events, key, starts[key]))
    mail = Mailbox()
    with (
        mail.open(),
        Webhook() as hook,
        start_redis(tmp_path / "redis") as redis,
    ):
        env = {"ARMWISE_NOTIFY": f"{mail.url} {hook.url}", "ARMWISE_PUBLIC_URL": LINKS}
        service = Service(tmp_path, redis.url, workers=1, env=env, args=["--report-seconds", 0.1])
        armwise("import", write_events(tmp_path / "past.jsonl", past), env=service.env)
        damaged = service.data / "archive" / "records" / name_for("broken")
        damaged.mkdir(parents=True)
        (damaged / "000001-damaged.json").write_text("{")
        with Service(tmp_path, redis.url, workers=1, worker=False) as setting_up:
            for key, (*_, fields) in tests.items():
                setting_up.launch(definition(key, start=starts[key].isoformat(), **fields))

        hook.answering.clear()
        with service:
            eventually(lambda: hook.taken, timeout=120)
            os.kill(service.worker_pid(), signal.SIGKILL)
            hook.answering.set()
            eventually(lambda: "won/verdict/ship" in hook.ids, timeout=120)
            service.send(list(moved(refunds, "won", starts["won"])))
            digest = digest_id(last_due(now))
            wanted = {
                *("won/verdict/ship", "won/withdrawn", "held/doubt/arm_gap", digest),
                *("harmful/harm/c/conversion", "harmful/dropped/c"),
            }
            eventually(lambda: wanted <= set(hook.ids) & set(mail.ids), timeout=120)
            dropped = service.get("/v1/experiments/harmful").json()
            assert "c" not in {service.assign("harmful", n)["arm"] for n in range(30)}
        # Another start sends nothing again. A new notice shows that it has had its turn.
        with service:
            service.post("/v1/experiments/harmful/drop", {"arm": "b"})
            wanted |= {"harmful/dropped/b", "harmful/verdict/inconclusive"}
            eventually(lambda: wanted <= set(hook.ids) & set(mail.ids), timeout=120)

    assert Counter(mail.ids) == Counter(wanted)
    assert Counter(hook.ids) == Counter([*wanted, hook.ids[0]])
    assert (dropped["drops"][0]["cause"], dropped["history"][-1]["by"]) == ("harm", "armwise")
    assert all(LINKS in body["message"] for body in hook.taken)
    weekly = mail.messages[mail.ids.index(digest)]
    assert "broken: its report failed" in weekly.get_body(("plain",)).get_content()
    pages = {
        part.get_filename(): part.get_payload(decode=True) for part in weekly.iter_attachments()
    }
    assert set(pages) == {"won.html", "harmful.html", "held.html"}
    assert b"<svg" in pages["held.html"]
    assert len(hook.taken[hook.ids.index(digest)]["attachments"]) == 3
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Sent a notice" in stored
    assert PASSWORD.encode() not in stored
    assert TOKEN.encode() not in stored


def test_notify_tries_each_channel_and_names_no_secret():
    def notify(*urls, expect=0):
        done = armwise("notify", "--test", env={"ARMWISE_NOTIFY": " ".join(urls)}, expect=expect)
        assert not any(secret in done.stdout + done.stderr for secret in (PASSWORD, TOKEN))
        return done

    with Mailbox().open() as mail, Webhook() as hook:
        assert notify(mail.url, hook.url).stdout.count("Sent to channel") == 2
        assert mail.ids == hook.ids == ["test"]
        hook.status = 404
        said = notify(hook.url, f"pigeon://{TOKEN}", mail.url, expect=2).stderr
        assert "404" in said
        assert "URL number 2" in said
        assert len(mail.ids) == 2
    assert "did not take it" in notify(mail.url, expect=2).stderr
    assert "ARMWISE_NOTIFY" in notify(expect=2).stderr
