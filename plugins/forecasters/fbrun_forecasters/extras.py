"""How to install the optional libraries."""

TORCH = "pip install 'fbrun[torch]'"
CUDA = "pip install 'fbrun[cuda13]' (or 'fbrun[cuda12]', to match the driver)"
