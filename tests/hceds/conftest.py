import pytest

from multiwoz_env import InputError


@pytest.fixture(scope="session")
def nlus():
    """A shipped NLU by name, loaded once."""
    pytest.importorskip("torch")
    from multiwoz_baselines.nlu import load_nlu

    loaded = {}

    def load(name):
        if name not in loaded:
            try:
                loaded[name] = load_nlu(name)
            except InputError as error:
                if name == "milu" or not any(
                    cause in str(error) for cause in ("Hugging Face", "transformers")
                ):
                    raise
                loaded[name] = error
        if isinstance(loaded[name], InputError):
            pytest.skip(f"the encoder cannot be loaded: {loaded[name]}")
        return loaded[name]

    return load
