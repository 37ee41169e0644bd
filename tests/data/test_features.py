import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from wellpowered import WellpoweredError
from wellpowered.data.matrix.containers import open_cells

IDS = [f"ENSG{number:011}" for number in range(8)]
SYMBOLS = ["PCNA", "TBCE", "TBCE", "", "MT-CO1", "Top2a", "TOP2A", "C1orf112"]


def cells_with(index, **columns):
    return AnnData(np.arange(16.0).reshape(2, 8), var=pd.DataFrame(columns, index=index))


@pytest.mark.parametrize("header", ["feature_name", "Gene Symbol", "SYMBOL", "whatever"])
def test_symbols_are_found_by_header_or_by_contents(header):
    others = {"biotype": ["coding", "lncRNA"] * 4, "versioned": [f"{name}.1" for name in IDS]}
    data = cells_with(IDS, **others, **{header: pd.Categorical([name or None for name in SYMBOLS])})
    assert open_cells(data).symbols.to_dict() == dict(zip(IDS, SYMBOLS, strict=True))
    assert open_cells(cells_with(IDS, **others)).symbols is None


def test_genes_are_found_by_id_or_symbol_and_a_shared_symbol_is_refused():
    data = cells_with(IDS, feature_name=SYMBOLS)
    cells = open_cells(data)
    assert cells.find_genes(["pcna", IDS[2], "TOP2A", "Top2a"]).tolist() == [0, 2, 6, 5]
    assert (cells.locate_genes(["TBCE", "", "none", "top2a"]) < 0).all()
    assert open_cells(data, columns=["MT-CO1", "PCNA"]).dense()[0].tolist() == [4, 0]
    with pytest.raises(WellpoweredError, match=f"More than one gene is called 'TBCE': '{IDS[1]}', '{IDS[2]}'"):
        cells.find_genes("TBCE")


def test_the_index_wins_and_ids_are_found_beside_symbols():
    assert open_cells(cells_with(list("ABCDEFGH"), symbol=list("BACDEFGH"))).find_genes("A").tolist() == [0]
    cells = open_cells(cells_with(list("ABCDEFGH"), gene_ids=IDS))
    assert cells.symbols is None
    assert cells.find_genes([IDS[3], "b"]).tolist() == [3, 1]


def test_hashtags_are_no_genes():
    genes = [f"Abc{number}" for number in range(12)] + ["HTRA1"]
    data = AnnData(np.ones((2, 15)), var=pd.DataFrame(index=[*genes, "HTO_1", "Hashtag2"]))
    assert list(open_cells(data).features) == genes
