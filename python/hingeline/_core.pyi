from hingeline._types import (
    Certificate,
    Codes,
    Features,
    Fit,
    Floats,
    Model,
    OnStep,
    Rows,
    Settings,
)

VERSION: str

def fit(settings: Settings, rows: Rows, warm_start: Fit | None, on_step: OnStep) -> Fit: ...
def verdict(certificate: Certificate) -> tuple[float | None, bool, str]: ...
def scores(model: Model, x: Features, threads: int) -> Floats: ...
def predict(model: Model, x: Features, threads: int) -> Codes: ...
def probabilities(model: Model, x: Features, threads: int) -> Floats: ...
