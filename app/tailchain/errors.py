"""Every error Tailchain raises on purpose. The message is written for the user.

TailchainError
├── BadInput        the caller must change something
│   ├── NotFound
│   ├── TooLarge
│   └── Unreadable  stored data is damaged, or from a newer format
└── TryAgain        the same call may succeed later
    └── UnfitStore  but only once someone has changed Redis, or upgraded Tailchain
"""


class TailchainError(Exception):
    pass


class BadInput(TailchainError):
    pass


class NotFound(BadInput):
    pass


class TooLarge(BadInput):
    pass


class Unreadable(BadInput):
    pass


class TryAgain(TailchainError):
    pass


class UnfitStore(TryAgain):
    pass
