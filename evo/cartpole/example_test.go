package cartpole_test

import (
	"context"
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
)

// The task counts as solved at a mean of 475 steps in 100 unseen episodes.
func Example() {
	result, err := evo.Evolve(context.Background(), cartpole.Environment{}, evo.Config{
		Generations: 30, Population: 200, Neurons: 8, Sever: 0.01, Reconnect: 0.01, Seed: 1,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("solved:", result.Outcome.Validation >= 475)
	// Output: solved: true
}
