// Package rallyv1 holds the messages of the control API. Package rallyv1connect has its clients.
package rallyv1
