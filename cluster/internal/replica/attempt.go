package replica

import "time"

// attempt is a write whose outcome is not known yet. It ends when the record's revision has moved.
type attempt struct {
	*Write
	// retryAt is zero while a transaction is under way.
	retryAt time.Duration
}

func (a *attempt) start(env Env, write Write) {
	*a = attempt{Write: &write}
	env.Write(write)
}

func (a *attempt) is(write Write) bool {
	return a.Write != nil && a.Next == write.Next && a.Result == write.Result && a.Parked == write.Parked
}

func (a *attempt) failed(write Write, now time.Duration) {
	if a.is(write) {
		a.retryAt = now + retryAfter
	}
}

func (a *attempt) retry(env Env, now time.Duration) {
	if a.retryAt != 0 && now >= a.retryAt {
		a.start(env, *a.Write)
	}
}
