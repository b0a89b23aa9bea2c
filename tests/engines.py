"""`--runtimes`: the engines that tests run on. A file named for an engine is collected only with it."""

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = ["I just adopted a puppy!", "My laptop died again.", "I love horror movies.", "We went camping last weekend."]

_FILES = {"test_llama_cpp.py": "llama-cpp", "test_vllm.py": "vllm", "test_ollama.py": "ollama"}


def pytest_addoption(parser):
    parser.addoption("--runtimes", default="transformers", help="of transformers, llama-cpp, vllm and ollama")


def pytest_ignore_collect(collection_path, config):
    if (engine := _FILES.get(collection_path.name)) and engine not in config.getoption("--runtimes").split(","):
        return True
    return None


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        named = metafunc.config.getoption("--runtimes").split(",")
        metafunc.parametrize("engine", [name for name in named if name != "ollama"], scope="module")
