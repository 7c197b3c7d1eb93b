"""How to install the optional libraries."""

TORCH = "pip install '.[torch]' in fbrun's folder"
CUDA = "pip install '.[cuda13]' (or '.[cuda12]', to match the driver) in fbrun's folder"
