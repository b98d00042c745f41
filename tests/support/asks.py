from council.schemas.asks import AskJob, AskKey
from council.schemas.calls import Route
from council.schemas.usage import Price

PRICE = Price(input=3, output=15)


def ask_of(leg="a", number=0, price=PRICE, stage="stage1", **more):
    route = Route(
        model=f"p/{leg}",
        provider="p",
        model_id=leg,
        hosted=False,
        always_structured=False,
        price=price,
    )
    fields = {
        "run_id": "run",
        "store_id": "store",
        "key": AskKey(stage=stage, leg=leg, ask=number),
        "route": route,
        "opening": "o",
        "prompt": "p",
        "contract": "review",
        "terms": "t",
        "max_output_tokens": 32_000,
        "timeout_seconds": 900,
        "backstop_seconds": 300,
    }
    return AskJob(**fields | more)
