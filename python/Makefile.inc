# pip installs the package, so it is only distributed.
EXTRA_DIST += \
	python/ggufkit/__init__.py \
	python/ggufkit/_decoded.py \
	python/ggufkit/_diffusers.py \
	python/ggufkit/_file.py \
	python/ggufkit/_folder.py \
	python/ggufkit/_layers.py \
	python/ggufkit/_library.py \
	python/ggufkit/_quantizing.py \
	python/ggufkit/_queue.py \
	python/ggufkit/_reading.py \
	python/ggufkit/_transformers.py \
	python/ggufkit/ops.py \
	python/ggufkit/py.typed \
	python/pyproject.toml
