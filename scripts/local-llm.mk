# A real language model on loopback, to try the LLM plugins with no key and no hosted service.
LLM_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
LLM_HOME := .cache/local-llm
LLM_SERVER ?= $(LLM_HOME)/llama/bin/llama-server
LLM_FILE := $(LLM_HOME)/$(notdir $(LLM_MODEL)).gguf

.PHONY: local-llm

local-llm: install $(LLM_SERVER) $(LLM_FILE)
	rm -rf runs/local-llm
	$(BIN)/python scripts/local_llm_serve.py $(LLM_SERVER) $(LLM_FILE) \
		$(BIN)/autofs compare recipes/llm4fs/local.yaml --out runs/local-llm \
		--set selectors.llm4fs.cache=runs/local-llm/replies
	$(BIN)/python scripts/local_llm_serve.py $(LLM_SERVER) $(LLM_FILE) \
		$(BIN)/autofs compare recipes/llm4fs/local_features.yaml --out runs/local-llm/features \
		--set representations.llm_features.cache=runs/local-llm/replies

$(LLM_HOME)/llama/bin/llama-server:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set LLM_SERVER=/path/to/llama-server."; exit 2; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(LLM_HOME)/llama" -c conda-forge 'llama.cpp=*=cpu*'

.venv-llm/installed:
	$(PYTHON) -m venv .venv-llm
	.venv-llm/bin/python -m pip install --quiet gguf huggingface_hub numpy safetensors
	touch $@

$(LLM_FILE): | .venv-llm/installed
	.venv-llm/bin/python scripts/local_llm_convert.py $(LLM_MODEL) $@
