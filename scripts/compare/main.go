// Compare alternates coppice bench speed with one or more peers, and prints the
// median ratio for each workload. Run it on an otherwise idle machine:
//
//	go run ./scripts/compare -peer 'python torch_peer.py {}' mlp-300-100-d0.1 rnn-369-3888
//
// A peer is a shell command, in which {} stands for the workload. It prints one
// JSON object with samples_per_s or ms_per_generation. In each round the fastest peer counts.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	var peers []string
	flag.Func("peer", "a peer's shell `command`; may be repeated", func(command string) error {
		peers = append(peers, command)
		return nil
	})
	ours := flag.String("coppice", "coppice bench speed {} --threads 2 --json", "our shell `command`")
	rounds := flag.Int("rounds", 3, "alternations for each workload")
	flag.Parse()
	if len(peers) == 0 || flag.NArg() == 0 || *rounds < 1 {
		log.Fatal("want at least one -peer, one workload and one round")
	}
	fmt.Println("| Workload | Coppice | Peer | Ratio | Range |\n|---|--:|--:|--:|--:|")
	for _, workload := range flag.Args() {
		var own, best, ratios []float64
		for range *rounds {
			rate, peak := measure(*ours, workload), 0.0
			for _, peer := range peers {
				peak = max(peak, measure(peer, workload))
			}
			own, best, ratios = append(own, rate), append(best, peak), append(ratios, rate/peak)
		}
		fmt.Printf("| `%s` | %.1f | %.1f | %.2f | %.2f to %.2f |\n", workload, median(own), median(best), median(ratios),
			slices.Min(ratios), slices.Max(ratios))
	}
}

// measure returns samples or generations per second.
func measure(command, workload string) float64 {
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(command, "{}", `"$1"`), "sh", workload)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	var result struct {
		Samples      float64 `json:"samples_per_s"`
		Milliseconds float64 `json:"ms_per_generation"`
	}
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err != nil || result.Samples <= 0 && result.Milliseconds <= 0 {
		log.Fatalf("%s on %s printed %q, want a JSON object with a rate: %v", command, workload, output, err)
	}
	if result.Milliseconds > 0 {
		return 1000 / result.Milliseconds
	}
	return result.Samples
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
