"""What a model's HTTP status means, when an agent CLI passes one on."""

from rolemux.providers.protocol import FailureCode

_CODES: dict[object, FailureCode] = {
    401: "AUTH_REQUIRED",
    402: "RATE_LIMITED",
    403: "AUTH_REQUIRED",
    404: "MODEL_MISMATCH",
    413: "TOO_LARGE",
    429: "RATE_LIMITED",
}
BUSY = (429, 502, 503, 504, 529)
"""These may pass within moments. A 500 is left out: some servers give one for a request that is wrong."""


def code_of_status(status: object) -> FailureCode:
    return _CODES.get(status, "PROVIDER_UNAVAILABLE")
