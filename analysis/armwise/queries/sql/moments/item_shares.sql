{# Each item that an arm of the panel or the control showed, with its share of what each showed.
   `even` and `odd` are the same for two halves that mix the users of both. #}
WITH counts AS (
    {% for arm in arms %}
    {{ "UNION ALL" if not loop.first }}
    SELECT
        {{ arm }} AS arm, item,
        {% for name, cells in {
            "own": "cell - cell % " ~ folds ~ " = " ~ arm * folds,
            "control": "cell - cell % " ~ folds ~ " = " ~ control * folds,
            "even": "cell % 2 = 0",
            "odd": "cell % 2 = 1",
        }.items() %}
        CAST(SUM(CASE WHEN {{ cells }} THEN n ELSE 0 END) AS DOUBLE) AS {{ name }}{{ "," if not loop.last }}
        {% endfor %}
    FROM {{ item_counts }}
    WHERE cell >= 0 AND cell - cell % {{ folds }} IN ({{ arm * folds }}, {{ control * folds }})
    GROUP BY item
    {% endfor %}
)

SELECT
    arm, item
    {% for name in ("own", "control", "even", "odd") %}
    , {{ name }} / NULLIF(SUM({{ name }}) OVER (PARTITION BY arm), 0) AS {{ name }}
    {% endfor %}
FROM counts
