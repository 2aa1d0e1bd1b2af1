// Package graphfile reads and writes wiring in the formats that people have it in.
//
// In every format an edge runs from source to target, and a matrix's rows are the sources
// unless it says otherwise. Names stay text. Where a file can be read in two ways, the error
// lists the choices and names the option that decides.
//
// docs/connectomes.md has the rules that every user needs. These are the finer ones.
//
// # Edge lists
//
// A header may have two rows, or lack a cell above R's row names. Cells that an empty column sets apart from the list
// are left out, and so are rows that are empty in the chosen columns, as beside a longer table. A file in which only
// some edges have a weight is refused.
//
// Synapse types are words such as chemical, electrical and gap junction, WormWiring's codes, or the letters C and E.
// Other types are counted in a note and all kept as edges, but refused beside known types. A sheet with gap or
// electric in its name holds electrical synapses. A pair that is listed both ways is one junction, with the mean of
// the two weights.
//
// A column of signs is named sign, or is a type column that holds signs. It may have 1, +, E, excitatory, activator or
// activation; -1, -, I, inhibitory, repressor or repression; and 0 or dual for a free neuron. A row that states no
// sign keeps its weight, and a negative weight with a positive sign is refused.
//
// # Matrices
//
// The columns are the sources under a corner such as post or to\from, or with Pre above the columns or Post beside the
// rows. Rows and columns may be different neurons if the corner is empty, or such as type_pre. A last row or column
// named Total, Sum or All is left out if it holds the sums.
//
// A group's label holds until the next one, or until the other side starts a new group after the same label. A group
// of neurons also ends where a subgroup of muscles, organs or glia begins. Where a neuron's row and column still
// differ, the column's group counts.
//
// # Tables of neurons
//
// The ids are in the column that names the wiring's neurons. Numeric ids count only under a heading such as id,
// root_id, bodyId or idx, or without one. A pair such as left_id and right_id is used together, and 7.0 matches the
// neuron 7.
//
// By default the groups are in the first there is of super_class, cell_type, type, primary_type, cell_class, class,
// group and category. The labels of signs and transmitters are named sign and transmitter. Another column of such a
// name, or one named group that does not supply the groups, gets the prefix table_. Labels with spellings that may be
// one name are left out until their column is declared.
//
// Declared a category, a column keeps NA and 2.3 as names, and its spellings apart. Declared merged, Left and left are
// one. A number or a time is left out as a measurement.
//
// # Signs
//
// In an edge list with a column of signs, each weight takes the sign of its row. With a column of transmitters, a
// neuron takes the transmitter of most of its synapses.
//
// A neuron is free if its transmitter is unknown or mixed, or its edges have both signs. If the wiring has any negative
// weight, each of those edges starts with its own sign, which training may change. But where the signs come from
// weights that the network does not start from, such a neuron takes the sign of their sum.
//
// --edge-signs keeps each edge's own sign: that of its row, or else of its source or its weight. It needs signs in the
// edge list, or negative weights. An edge of which the file states no sign is free.
package graphfile
