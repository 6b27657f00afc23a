"""Catalogues as shops have them, and what a second import does."""

import pyarrow as pa
import pytest

from armwise.errors import InputError
from armwise.files import catalogue
from armwise.files.catalogue import read_catalogue, read_catalogue_file, updated

BOOT = '{"id": 7, "name": "Boot, red", "categories": ["shoes", "sale"], "price": 9.5}'


def rows(table):
    current = table.filter(table["is_current"]).select(["item", "title", "category", "price"])
    return [tuple(row.values()) for row in current.to_pylist()]


def read(tmp_path, text, **names):
    (tmp_path / "items").write_text(text)
    return read_catalogue_file(tmp_path / "items", names).items


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres,price\n7,"Boot, red",shoes|sale,9.5\n',
        "SKU;Product name;Product type;Unit price\n7;Boot, red;shoes;9,50 €\n",
        "id\ttitle\tproduct_type\tprice\n7\tBoot, red\tshoes\t9.50 USD\n",
        'item,title,category,price\n7,Old,shoes,1\n7,"Boot, red",,9.5\n',
        *(BOOT, f"[{BOOT}]", f'{{\n"count": 1,\n"items": [\n{BOOT}\n]\n}}', f"{BOOT}\n{BOOT}\n"),
    ],
)
def test_the_forms_that_shops_have(tmp_path, text):
    assert rows(read(tmp_path, text)) == [("7", "Boot, red", "shoes", 9.5)]


def test_a_frame_and_columns_with_names_of_their_own(tmp_path):
    frame = pa.table({"item": [1, 2, 3], "genres": [["a", "b"], [], ["(no genres listed)"]]})
    assert [row[2] for row in rows(read_catalogue(frame))] == ["a"]
    named = read(tmp_path, "id,Nr,Ware\n1,007,Boot\n", item="Nr", title="Ware")
    assert rows(named) == [("007", "Boot", None, None)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("userId,movieId,rating\n1,2,3\n", "no column `title`, `category` or `price`"),
        ("title,price\nBoot,1\n", "no column `item`"),
        ("item,price\na,1\nb,cheap\n", "line 3: `price`"),
        ("item,price\na,-1\n", "line 2: `price`"),
        ("item,title\n,Boot\n", "line 2: `item` is blank"),
        (f"item,title\n{'x' * 300},Boot\n", "line 2: `item` is longer"),
        ("item,title\na,\n", "gives no item a title"),
        ('{"items": []}', "has no rows"),
        ("item,title\na,A\nb,B\nc,C\n", "has 3 items, and 2 is the most"),
    ],
)
def test_a_fault_is_named(tmp_path, monkeypatch, text, said):
    monkeypatch.setattr(catalogue, "MAX_ITEMS", 2)
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)


def test_a_second_import_updates_unless_it_replaces(tmp_path):
    first = read(tmp_path, "item,title,category\na,A,x\nb,B,y\nc,C,z\n")
    stored = updated(None, first, 1, replace=False).catalogue
    news = read(tmp_path, "item,title,price\na,,5\nb,B,\nd,D,\n")
    kept, whole = (updated(stored, news, 2, replace=replace) for replace in (False, True))
    assert (kept.added, kept.changed, kept.removed) == (1, 1, 0)
    assert rows(kept.catalogue) == [
        *(("a", "A", "x", 5), ("b", "B", "y", None), ("c", "C", "z", None), ("d", "D", None, None))
    ]
    assert (whole.added, whole.changed, whole.removed) == (1, 2, 1)
    assert rows(whole.catalogue) == [
        *(("a", None, None, 5), ("b", "B", None, None), ("d", "D", None, None))
    ]
    assert updated(kept.catalogue, news, 3, replace=False).catalogue == kept.catalogue


@pytest.mark.parametrize(
    ("cells", "firsts", "said"),
    [
        (
            ["['x', 'y']", """["Men's", 'y']""", "['x' 'y']", "[]"],
            ["x", "Men's", "x", None],
            "first",
        ),
        (
            ["Shoes, Sale", "Shoes", r"Tea\, loose, Sale"],
            ["Shoes", "Shoes", "Tea, loose"],
            "to separate",
        ),
        (['{"id":3,"name":"x"}', '[{"name":"y"},{"name":"x"}]'], ["x", "y"], "first"),
        (["Hats > Caps, Sale", "Shoes, Sale"], ["Hats > Caps", "Shoes"], "to separate"),
        (["Health, Beauty & Care", "Shoes"], None, "part of one"),
        (["Food, Drink > Tea", "Food, Drink > Rice", "Food, Drink"], None, "part of one"),
    ],
)
def test_a_column_says_as_a_whole_how_it_lists_categories(cells, firsts, said):
    items = list("abcd"[: len(cells)])
    found = read_catalogue_file(pa.table({"item": items, "title": items, "category": cells}))
    assert found.items["category"].to_pylist() == (firsts or cells)
    assert said in found.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Handle,Title,Product Category,Variant SKU\nb,Boot,shoes,1\nb,,,2\nb,,,\nb,,,3\nc,Cap,,4\n",
        "ID,SKU,Name,Categories,Parent\n7,1,Boot,shoes,\n8,2,,,1\n9,3,Boot,,id:7\n6,4,Cap,,\n",
    ],
)
def test_a_variant_has_its_products_title_and_category(tmp_path, text):
    boots = [(item, "Boot", "shoes", None) for item in "123"]
    assert rows(read(tmp_path, text)) == [*boots, ("4", "Cap", None, None)]
