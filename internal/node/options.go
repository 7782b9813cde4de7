package node

import (
	"io/fs"
	"log/slog"
	"time"

	"github.com/rally/rally/game"
)

// Options describes a node. Its tags are the flags of `rally node`, and errors name those flags.
type Options struct {
	Name         string        `placeholder:"NAME" help:"Name shown in the API, unique in the cluster. The default is the host name."`
	Region       string        `placeholder:"NAME" help:"Region, which CreateMatch and tickets can ask for."`
	Zone         string        `placeholder:"NAME" help:"Zone. A match's standby is in another zone when possible."`
	Host         string        `placeholder:"NAME" help:"Machine. A match's standby is on another when possible. The default is the host name."`
	MaxMatches   int           `placeholder:"N" help:"Stop placing matches here at this many. Failovers may exceed it, and so may a drain when no node has room."`
	Storage      string        `placeholder:"DIR|URL" help:"Keep parked matches and replays here: a folder that all nodes share, or s3://BUCKET/PREFIX."`
	ReplayDir    string        `placeholder:"DIR" help:"Record replays in this folder, which all nodes share, in place of --storage."`
	Config       string        `placeholder:"FILE" help:"YAML file of queues and tuning."`
	DrainTimeout time.Duration `placeholder:"DURATION" help:"How long a match that cannot move plays on in a drain. The default is in the config file's tuning."`
	OpenLobby    bool          `help:"Let guests into every queue through the lobby, whatever the config file says. It is for development."`
	NoRebalance  bool          `help:"Move no running match to or from this node to even out the load. Drains and failovers still do."`
	Web          string        `placeholder:"DIR" help:"Serve this folder, which holds your game's page, on the players' port."`
	// DevBuild and DevQueues are for `rally dev`, which knows nothing of the games in a new build.
	DevBuild  uint32 `hidden:""`
	DevQueues bool   `hidden:""`

	Network Network `embed:"" group:"Addresses"`
	Etcd    Etcd    `embed:"" group:"etcd"`
	Keys    Keys    `embed:"" group:"Keys"`

	Games []game.Definition `kong:"-"`
	Log   *slog.Logger      `kong:"-"`
	// Page is served if there is no Web.
	Page fs.FS `kong:"-"`
	// LogFormat is that of the crash monitor, which writes to standard error.
	LogFormat string `kong:"-"`
	// Ephemeral means that etcd ends with this node.
	Ephemeral bool `kong:"-"`
	// NoMonitor leaves the crash monitor out.
	NoMonitor bool `kong:"-"`
}

// Network is where a node listens, and what it tells others.
type Network struct {
	API           string   `name:"api" default:"127.0.0.1:7400" help:"Control API, console, /metrics and probes."`
	WS            string   `name:"ws" default:":7401" help:"WebSocket listener for players."`
	UDP           string   `name:"udp" default:":7402" help:"UDP listener for players."`
	Peer          string   `default:":7403" help:"Listener for other nodes, on both TCP and UDP."`
	PublicUDP     string   `name:"public-udp" placeholder:"HOST:PORT" help:"UDP address that clients are told. The default is the listener's."`
	PublicWS      string   `name:"public-ws" placeholder:"URL" help:"WebSocket URL that clients are told. The default is the listener's."`
	AdvertisePeer string   `placeholder:"HOST[:PORT]" help:"Address that other nodes are told. The default is the listener's."`
	Origins       []string `placeholder:"PATTERN" help:"Origins of the web pages that may connect, such as *.example.com. By default any page may."`
	WSCert        string   `name:"ws-tls-cert" placeholder:"FILE" help:"Certificate for wss. It is read again when renewed."`
	WSKey         string   `name:"ws-tls-key" placeholder:"FILE" help:"Private key of --ws-tls-cert."`
	APICert       string   `name:"api-tls-cert" placeholder:"FILE" help:"Certificate for https on the API port. It is read again when renewed."`
	APICertKey    string   `name:"api-tls-key" placeholder:"FILE" help:"Private key of --api-tls-cert."`

	WebTransport WebTransport `embed:""`
}

// WebTransport is off without an Address.
type WebTransport struct {
	Address  string        `name:"webtransport" placeholder:"HOST:PORT" help:"WebTransport listener for browsers, on UDP, such as :7404. It is off unless given."`
	Public   string        `name:"public-webtransport" placeholder:"URL" help:"WebTransport URL that clients are told. The default is the listener's."`
	Cert     string        `name:"webtransport-tls-cert" placeholder:"FILE" help:"Certificate for WebTransport. It is read again when renewed. Without one, the nodes make their own."`
	Key      string        `name:"webtransport-tls-key" placeholder:"FILE" help:"Private key of --webtransport-tls-cert."`
	Rotation time.Duration `name:"webtransport-rotation" default:"168h" help:"How often the nodes replace the certificate that they make, from 1s to 168h. Give all nodes the same."`
}

// Etcd is how to reach etcd.
type Etcd struct {
	Endpoints    []string      `name:"etcd" placeholder:"URL" help:"Endpoints of etcd 3.4 or later, separated by commas."`
	Prefix       string        `name:"etcd-prefix" default:"/rally" help:"Prefix of every key. Clusters with different prefixes can share one etcd."`
	Shared       bool          `name:"etcd-shared" help:"Never compact etcd, since it has other users or its operator does that."`
	Wait         time.Duration `name:"etcd-wait" default:"1m" help:"Give up if the node has not joined by then. With 0, wait for ever."`
	CA           string        `name:"etcd-ca" placeholder:"FILE" help:"Certificates to trust, in place of the system's."`
	Cert         string        `name:"etcd-cert" placeholder:"FILE" help:"Client certificate. It is read again when renewed."`
	Key          string        `name:"etcd-key" placeholder:"FILE" help:"Private key of --etcd-cert."`
	User         string        `name:"etcd-user" placeholder:"NAME" help:"User name."`
	Password     string        `name:"etcd-password" placeholder:"TEXT" help:"Password. Prefer the variable or the file."`
	PasswordFile string        `name:"etcd-password-file" placeholder:"FILE" help:"File that holds the password. It is read again for each login."`
}

// Keys are the secrets, each given as text or as a file, with one key to a line.
type Keys struct {
	Cluster      string `name:"cluster-key" placeholder:"KEY" help:"Secret that all nodes share, of 32 characters or more. Prefer the variable or the file: other users can see a command line."`
	ClusterFile  string `name:"cluster-key-file" placeholder:"FILE" help:"Cluster keys, one to a line. The first signs. Key files are read again every few seconds."`
	API          string `name:"api-key" placeholder:"KEY" help:"API key that may do everything, of 32 characters or more."`
	APIFile      string `name:"api-key-file" placeholder:"FILE" help:"Such keys, one to a line."`
	Read         string `name:"read-key" placeholder:"KEY" help:"API key that may only read."`
	ReadFile     string `name:"read-key-file" placeholder:"FILE" help:"Such keys, one to a line."`
	Allocate     string `name:"allocate-key" placeholder:"KEY" help:"API key for a matchmaker: it may manage matches and tickets, but not nodes."`
	AllocateFile string `name:"allocate-key-file" placeholder:"FILE" help:"Such keys, one to a line."`
	Operate      string `name:"operate-key" placeholder:"KEY" help:"API key for an operator: it may drain nodes, end matches and profile."`
	OperateFile  string `name:"operate-key-file" placeholder:"FILE" help:"Such keys, one to a line."`
	JWT          string `name:"jwt-secret" placeholder:"KEY" help:"Secret that your identity provider signs players' JWTs with, for the lobby."`
	JWTFile      string `name:"jwt-secret-file" placeholder:"FILE" help:"Such secrets, one to a line."`
}
