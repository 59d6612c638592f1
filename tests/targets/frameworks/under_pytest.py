import pytest
import with_langchain


@pytest.mark.parametrize("order", ["<0>", "<1>", "<2>"])
def test_refund(order):
    assert f"{order} is real" in with_langchain.answer({"ticket": order})
