package store

import (
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// eras turns etcd's revisions, which repeat after a restore, into revisions that only rise. Those of
// matches and of the directory are of that kind. Until the first restore, the two are the same.
type eras struct {
	list []*storev1.Era
	// stored is the key's value, or empty.
	stored string
}

// noRevision is one that no key has.
const noRevision = -1

func decodeEras(kv *mvccpb.KeyValue) (eras, error) {
	var list storev1.Eras
	err := decode(kv.Value, &list)
	return eras{list.GetEras(), string(kv.Value)}, err
}

// last counts back from the present era. Before the first restore it is nil, whose fields are zero.
func (e eras) last(back int) *storev1.Era {
	if back >= len(e.list) {
		return nil
	}
	return e.list[len(e.list)-1-back]
}

// present names the present era.
func (e eras) present() int64 { return e.last(0).GetStart() }

func (e eras) fromEtcd(revision int64) int64 {
	for back := 0; ; back++ {
		if era := e.last(back); era == nil || revision >= era.GetEtcdRevision() {
			return era.GetStart() + revision - era.GetEtcdRevision()
		}
	}
}

// toEtcd gives noRevision for one that a restore has lost.
func (e eras) toEtcd(revision int64) int64 {
	for back := 0; ; back++ {
		era := e.last(back)
		if era != nil && revision < era.GetStart() {
			continue
		}
		converted := era.GetEtcdRevision() + revision - era.GetStart()
		if back > 0 && converted >= e.last(back-1).GetEtcdRevision() {
			return noRevision
		}
		return converted
	}
}

// unchanged holds while these are etcd's eras. It compares values, since a revision could repeat.
func (e eras) unchanged(key string) clientv3.Cmp {
	if e.stored == "" {
		return changedAt(key, 0)
	}
	return clientv3.Compare(clientv3.Value(key), "=", e.stored)
}
