"""What the shop sells."""

PRICES = {
    "kettle": 39.0,
    "teapot": 24.5,
    "mug": 9.0,
    "grinder": 54.0,
    "scales": 19.5,
    "filters": 4.5,
    "jug": 14.0,
    "tray": 17.0,
}
BESTSELLERS = ["mug", "kettle", "filters", "teapot"]
