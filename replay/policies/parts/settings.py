"""Types for the keys of a policy's spec."""

from typing import Annotated, Literal

from pydantic import Field

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
FailureRate = Annotated[float, Field(ge=1e-12, lt=1)]
Constants = Literal["paper", "practical"]
Count = Annotated[int, Field(ge=0)]
