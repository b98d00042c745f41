namespace Depot.Shipments;

public enum Stage
{
    Created,
    Packed,
    OnHold,
    Dispatched,
    Delivered,
}
