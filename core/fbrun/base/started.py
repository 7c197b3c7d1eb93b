"""When fbrun was imported. Code that changed on disk after that is not cached."""

import time

IMPORTED_AT = time.time()
