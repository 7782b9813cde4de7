package store

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Every request about matches also reads etcd's position, and every write is conditional on it. So a
// node never acts on, or writes to, an etcd that lacks something which it has seen.

// Check fails with ErrRestored if etcd has lost something that this node has seen. Otherwise it names
// the present era, which is 0 until the first restore.
func (s *Store) Check(ctx context.Context) (era int64, err error) {
	_, found, err := s.readChecked(ctx)
	if err != nil {
		return 0, fmt.Errorf("check etcd: %w", err)
	}
	return found.eras.present(), nil
}

func (s *Store) readPosition() clientv3.Op {
	return clientv3.OpGet(s.key(kindMatchesEras), clientv3.WithRange(s.key(kindMatchesWrites)+"\x00"))
}

// read runs some reads at one revision, unless etcd is full.
func (s *Store) read(ctx context.Context, reads ...clientv3.Op) (replies []*etcdserverpb.RangeResponse, header *etcdserverpb.ResponseHeader, err error) {
	if len(reads) > 1 {
		reply, err := s.client.Txn(ctx).Then(reads...).Commit()
		if err == nil {
			for _, response := range reply.Responses {
				replies = append(replies, response.GetResponseRange())
			}
			return replies, reply.Header, nil
		}
		// etcd 3.4 refuses every transaction once it is over its quota.
		if !NoSpace(err) {
			return nil, nil, err
		}
	}
	for _, read := range reads {
		reply, err := s.client.Do(ctx, read)
		if err != nil {
			return nil, nil, err
		}
		replies, header = append(replies, (*etcdserverpb.RangeResponse)(reply.Get())), reply.Get().Header
	}
	return replies, header, nil
}

func (s *Store) readChecked(ctx context.Context, reads ...clientv3.Op) ([]*etcdserverpb.RangeResponse, position, error) {
	before, _, _ := s.history.current()
	replies, header, err := s.read(ctx, append(reads, s.readPosition())...)
	if err != nil {
		return nil, position{}, err
	}
	found, err := s.positionIn(header, replies[len(reads)])
	if err == nil {
		err = s.history.advance(before, found, nil)
	}
	return replies[:len(reads)], found, err
}

// known gives the position for a write.
func (s *Store) known(ctx context.Context) (position, error) {
	known, intact, _ := s.history.current()
	if intact.Err() != nil {
		return known, ErrRestored
	}
	if known.revision != 0 {
		return known, nil
	}
	_, found, err := s.readChecked(ctx)
	return found, err
}

// transaction is the part of one that its caller cares about.
type transaction struct {
	conditions      []clientv3.Cmp
	then, otherwise []clientv3.Op
}

// writeFrom commits a transaction on matches, if etcd has not gone back from a position.
func (s *Store) writeFrom(ctx context.Context, from position, t transaction) (*clientv3.TxnResponse, position, error) {
	writes := s.key(kindMatchesWrites)
	reply, err := s.client.Txn(ctx).
		If(append(t.conditions, from.eras.unchanged(s.key(kindMatchesEras)), clientv3.Compare(clientv3.Version(writes), ">", from.writes-1))...).
		Then(append(t.then, clientv3.OpPut(writes, ""), s.readPosition())...).
		Else(append(t.otherwise, s.readPosition())...).Commit()
	if err != nil {
		return nil, position{}, err
	}
	found, err := s.positionIn(reply.Header, reply.Responses[len(reply.Responses)-1].GetResponseRange())
	return reply, found, err
}

func (s *Store) writeChecked(ctx context.Context, known position, t transaction) (*clientv3.TxnResponse, position, error) {
	reply, found, err := s.writeFrom(ctx, known, t)
	if err == nil {
		err = s.history.advance(known, found, nil)
	}
	return reply, found, err
}

// whileSame returns a context for a watch. It ends when etcd may have been restored, since the
// watch would then wait for revisions that mean something else.
func (s *Store) whileSame(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	_, intact, _ := s.history.current()
	leaveSession, leaveHistory := context.AfterFunc(s.client.Session(), cancel), context.AfterFunc(intact, cancel)
	return ctx, func() {
		leaveSession()
		leaveHistory()
		cancel()
	}
}
