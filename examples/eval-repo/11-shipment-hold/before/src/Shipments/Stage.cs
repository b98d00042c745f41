namespace Depot.Shipments;

public enum Stage
{
    Created,
    Packed,
    Dispatched,
    Delivered,
}
