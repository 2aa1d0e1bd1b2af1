package datasets

import (
	"context"
	"path/filepath"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
)

const (
	rawGitHub = "https://raw.githubusercontent.com/"
	umcd      = rawGitHub + "multinetlab-amsterdam/network_TDA_tutorial/bdc4ccd10507881a22be584a0c1d807d6edb8870/" +
		"1000_Functional_Connectomes/Connectivity%20matrices/"
)

var (
	wormSource = source{name: "celegans", files: []download{{
		"male_chem.csv",
		rawGitHub + "clbarnes/ww_data/5062200a479e83791fe749afdf9fa92a2d994304/data/Adult%20male%20series/" +
			"Combined%20Anterior%20%2B%20Posterior%20%28N930%20%2B%20N2Y%29/Chemical%20adjacency%20matrix%20--%20%23EM%20sections.csv",
		"ffd3241a695a5237779d98ac8494c9e88169c54f49a38ba78ce0b64df4246e92",
	}}}
	humanSource = source{name: "human", files: []download{{
		"Baltimore_5560_connectivity_matrix_file.txt", umcd + "Baltimore_5560_connectivity_matrix_file.txt",
		"47817a3967d593f5231d1c9abc06a024e53ae7706fc63684f3dfe8f8478c1ba5",
	}}}
)

// Worm returns the chemical synapses of the male C. elegans, with cell groups, in
// the Emmons Lab's release that Pircher et al. used (Cook et al. 2019, Nature 571:63).
func (f Finder) Worm(ctx context.Context) (*graph.Graph, error) { return f.connectome(ctx, wormSource) }

// Human returns the correlations between 177 brain regions of subject 5560 at
// the Baltimore site of the 1000 Functional Connectomes Project (Biswal et al.
// 2010, PNAS 107:4734), from the UMCD (Brown et al. 2012, Front. Neuroinform. 6:28).
func (f Finder) Human(ctx context.Context) (*graph.Graph, error) {
	return f.connectome(ctx, humanSource)
}

func (f Finder) connectome(ctx context.Context, s source) (*graph.Graph, error) {
	dir, err := f.find(ctx, s)
	if err != nil {
		return nil, err
	}
	g, _, err := graphfile.Read(ctx, filepath.Join(dir, s.files[0].name), graphfile.Options{})
	return g, err
}
