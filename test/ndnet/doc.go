// Package ndnet tests package ndnet on every provider and device.
package ndnet
