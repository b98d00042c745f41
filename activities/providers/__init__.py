"""Model calls over HTTP. `gateway.Gateway` is the way in; `hosted` and `backend` need no httpx."""
