// Package devfile is how other commands find a running `rally dev`: it leaves a file, which only
// its user can read, in that user's cache folder.
package devfile

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Cluster describes a running `rally dev`. It is also what `rally dev --json` prints.
type Cluster struct {
	API     string `json:"api"`
	APIKey  string `json:"apiKey"`
	Play    string `json:"play"`
	Lobby   string `json:"lobby"`
	Console string `json:"console"`
	Nodes   []Node `json:"nodes"`
}

// Node is one process of a Cluster.
type Node struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
	API  string `json:"api"`
}

// APIs lists every node's API URL.
func (c Cluster) APIs() []string {
	urls := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		urls[i] = node.API
	}
	return urls
}

func folder() (string, error) {
	if dir := os.Getenv("RALLY_DEV_STATE"); dir != "" {
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "rally", "dev"), err
}

// Write announces this process's cluster, and returns the file to remove when it stops.
func Write(cluster Cluster) (path string, err error) {
	dir, err := folder()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	data, err := json.Marshal(cluster)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, fmt.Sprintf("%020d.json", time.Now().UnixNano()))
	return path, os.WriteFile(path, data, 0o600)
}

// Running lists the clusters that still accept connections, the newest first. A `rally dev` that
// was killed leaves its file behind.
func Running() []Cluster {
	dir, err := folder()
	if err != nil {
		return nil
	}
	files, _ := os.ReadDir(dir)
	var running []Cluster
	for _, file := range slices.Backward(files) {
		var cluster Cluster
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err == nil && json.Unmarshal(data, &cluster) == nil && slices.ContainsFunc(cluster.APIs(), listening) {
			running = append(running, cluster)
		}
	}
	return running
}

func listening(api string) bool {
	parsed, err := url.Parse(api)
	if err != nil {
		return false
	}
	conn, err := net.DialTimeout("tcp", parsed.Host, time.Second)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
